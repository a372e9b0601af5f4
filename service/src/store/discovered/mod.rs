//! What the CMTSes say about their modems.
