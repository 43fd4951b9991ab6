"""Writes human sequence from EMBOSS's hum1.dat as FASTA, with its CpG islands as BED.

    python3 prepare.py /usr/share/EMBOSS/test/embl/hum1.dat FOLDER

An island is a stretch rich in CG that is over 200 bases long, at least half G and C, and has
more than 0.6 of the CG that its composition predicts. NAME.bed leaves repeats out, as the
UCSC track does; NAME.unmasked.bed keeps them.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# A stretch gains this at each CG and loses 1 at every other base.
CG_SCORE = 17
# A word of this length that occurs this often belongs to a repeat, mostly an Alu.
WORD, COPIES = 16, 12
# The richest part of the HLA region in G and C is held out.
SETS: dict[str, list[tuple[str, int, int | None]]] = {
    "train": [("BA000025", 400_000, None), ("AC004629", 0, None), ("U01317", 0, None)],
    "test": [("BA000025", 0, 400_000), ("Z69719", 0, None)],
}


def read_embl(path: Path) -> dict[str, str]:
    entries = re.findall(r"^ID   (\w+).*?^SQ.*?\n(.*?)^//", path.read_text(), re.MULTILINE | re.DOTALL)
    return {name: re.sub("[^A-Z]", "", letters.upper()) for name, letters in entries}


def words(letters: str) -> Iterator[str]:
    return (letters[at : at + WORD] for at in range(len(letters) - WORD + 1))


def common_words(letters: str) -> set[str]:
    counts = Counter(words(letters))
    counts.update(words(letters[::-1].translate(str.maketrans("ACGT", "TGCA"))))
    # Short tandem repeats such as CCGCCG are at home in islands.
    return {word for word, count in counts.items() if count >= COPIES and {"A", "T"} <= set(word)}


def masked(letters: str, repeats: set[str]) -> str:
    result = list(letters)
    for at, word in enumerate(words(letters)):
        if word in repeats:
            result[at : at + WORD] = "N" * WORD
    return "".join(result)


def rich_stretches(letters: str) -> Iterator[tuple[int, int]]:
    """From each CG to the peak of the running score, before that falls to zero."""
    sites = [match.start() for match in re.finditer("CG", letters)]
    first = 0
    while first < len(sites):
        score, best, peak = CG_SCORE, CG_SCORE, first
        for site in range(first + 1, len(sites)):
            score -= sites[site] - sites[site - 1] - 1
            if score <= 0:
                break
            score += CG_SCORE
            if score > best:
                best, peak = score, site
        yield sites[first], sites[peak] + 2
        first = peak + 1


def is_island(letters: str) -> bool:
    c, g, length = letters.count("C"), letters.count("G"), len(letters)
    return length > 200 and 2 * (c + g) >= length and letters.count("CG") * length > 0.6 * c * g


def islands(name: str, letters: str) -> str:
    found = (stretch for stretch in rich_stretches(letters) if is_island(letters[slice(*stretch)]))
    return "".join(f"{name}\t{start}\t{end}\tisland\n" for start, end in found)


def main(source: Path, folder: Path) -> None:
    entries = read_embl(source)
    repeats = common_words(entries["BA000025"])
    for title, parts in SETS.items():
        records = {name: entries[name][start:end] for name, start, end in parts}
        texts: dict[str, Iterator[str]] = {
            "fa": (f">{name}\n{letters}\n" for name, letters in records.items()),
            "bed": (islands(name, masked(letters, repeats)) for name, letters in records.items()),
            "unmasked.bed": (islands(name, letters) for name, letters in records.items()),
        }
        for extension, text in texts.items():
            (folder / f"{title}.{extension}").write_text("".join(text))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
