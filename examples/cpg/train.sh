#!/bin/sh
# Trains the ready model `cpg`. It needs Debian's emboss-test and bedtools, and markova on the PATH.
# Usage: examples/cpg/train.sh FOLDER
set -eu
python3 "$(dirname "$0")/prepare.py" /usr/share/EMBOSS/test/embl/hum1.dat "$1"
cd "$1"

# What Durbin's model calls wrongly is rich in G and C but poorer in CpG. It seeds a state of its own.
markova example cpg-durbin -o durbin.json
markova decode durbin.json train.fa --only island | bedtools subtract -a - -b train.bed |
    sed 's/island/lookalike/' | cat train.bed - >seed.bed
markova fit train.fa --labels seed.bed --states island=1,lookalike=1,background=6 --order 1 \
    --stationary --restarts 2 --iterations 40 -o seed.json

# That state then becomes one more background, free to take any base outside the islands.
sed '/"labels"/s/lookalike/background/' seed.json >start.json
markova fit train.fa --labels train.bed --from start.json --smooth --iterations 30 -o cpg.json
