"""What `import hmmlearn` finds in a process that was spawned after `install()`."""

import sys

from markova.hmmlearn import install

del sys.modules[__name__]
install()
