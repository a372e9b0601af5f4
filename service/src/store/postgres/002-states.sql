-- A stamp is the time at which a batch of polls was written, and rises with every batch of a partition.
-- Streams find new polls by it. `previous_stamp` is that of the device's poll before, and tells a stream
-- whether it missed one.
ALTER TABLE state ADD stamp bigint, ADD previous_stamp bigint;
-- Whether the last poll timed out. Polls that ended in an error are ignored, and going offline or online
-- does not reset it.
ALTER TABLE state ADD silent boolean;
-- 1 during an outage that has been counted, and 2 from its CMTS listing it online until a good poll.
ALTER TABLE state ADD outage smallint NOT NULL DEFAULT 0;
-- If the device is backed off or held, when that ends.
ALTER TABLE state ADD resume_at bigint;
-- The vendor, the model and the firmware from sysDescr, separated by U+001F.
ALTER TABLE state ADD model text;

-- Only for `db copy`, which copies every column. Here the leases say when polling starts.
ALTER TABLE overview ADD polls_from bigint;

DO $$ BEGIN
    -- On a coordinator, `device_view` is a partitioned table.
    IF EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = 'device_view'::regclass) THEN
        ALTER TABLE device_view ADD stamp bigint, ADD previous_stamp bigint, ADD model text;
    ELSE
        CREATE OR REPLACE VIEW device_view AS
        SELECT d.part, d.key, id, address, group_name, node, profile, tags, tags::jsonb AS tag_map,
               paused, offline, status, attempted_at, collected_at, error,
               min_snr, min_power, max_power, min_tx_power, max_tx_power, min_ofdma_power, max_ofdma_power,
               uncorrectable_rate, uncorrectable_ratio,
               (SELECT bytes FROM record r WHERE r.key = d.key AND r.part = d.part) AS bytes,
               (SELECT CASE WHEN length(bytes) <= 16384 THEN bytes ELSE decode('00', 'hex') END
                FROM record r WHERE r.key = d.key AND r.part = d.part) AS small_bytes,
               stamp, previous_stamp, model
        FROM device d JOIN state s ON s.key = d.key;
    END IF;
END $$;
