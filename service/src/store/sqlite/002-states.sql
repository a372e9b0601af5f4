-- A stamp is the time at which a batch of polls was written, and rises with every batch. Streams find new
-- polls by it. `previous_stamp` is that of the device's poll before, and tells a stream whether it missed one.
ALTER TABLE state ADD COLUMN stamp INTEGER;
ALTER TABLE state ADD COLUMN previous_stamp INTEGER;
-- Whether the last poll timed out. Polls that ended in an error are ignored, and going offline or online
-- does not reset it.
ALTER TABLE state ADD COLUMN silent INTEGER;
-- 1 during an outage that has been counted, and 2 from its CMTS listing it online until a good poll.
ALTER TABLE state ADD COLUMN outage INTEGER NOT NULL DEFAULT 0;
-- If the device is backed off or held, when that ends.
ALTER TABLE state ADD COLUMN resume_at INTEGER;
-- The vendor, the model and the firmware from sysDescr, separated by U+001F.
ALTER TABLE state ADD COLUMN model TEXT;

-- When the last watcher started to poll, or will start.
ALTER TABLE overview ADD COLUMN polls_from INTEGER;

DROP VIEW device_view;
CREATE VIEW device_view AS
SELECT d.part, d.key, id, address, group_name, node, profile, tags, paused, offline,
       status, attempted_at, collected_at, error,
       min_snr, min_power, max_power, min_tx_power, max_tx_power, min_ofdma_power, max_ofdma_power,
       uncorrectable_rate, uncorrectable_ratio,
       (SELECT bytes FROM record WHERE key = d.key) AS bytes,
       stamp, previous_stamp, model
FROM device d JOIN state s ON s.key = d.key;
