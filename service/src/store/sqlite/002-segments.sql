-- A point of history may now be a delta from an earlier point in the same segment. A segment is named by
-- the id of its first slice. The points so far are whole records, so each slice is a segment of its own.
ALTER TABLE slice ADD COLUMN segment INTEGER NOT NULL DEFAULT 0;
UPDATE slice SET segment = id;
-- Whether a delta refers to a point of this slice.
ALTER TABLE slice ADD COLUMN has_keyframes INTEGER NOT NULL DEFAULT 0;

-- SQLite's incremental blob I/O refuses a table with a generated column. This one is not stored, so
-- dropping it rewrites no row.
ALTER TABLE record DROP COLUMN part;
