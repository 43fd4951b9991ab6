//! Sequence files, tables, motifs, BED and the model file of markova.
