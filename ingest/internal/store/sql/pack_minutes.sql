-- One minute of the columns minute_times and minute_readings of sample_hours, in hexadecimal. docs/reference/tables.md
-- describes the layout. A leading 1, which is cut off again, keeps the leading zeros.
CREATE OR REPLACE MACRO raw.pack_times(first_ts, last_ts, samples) AS
    hex((1::BIGINT << 48) + ((abs(epoch_us(first_ts)) // 100000 % 36000) << 32)
        + ((epoch_us(last_ts) // 100000 - epoch_us(first_ts) // 100000) << 16) + least(samples, 65535))[2:];

CREATE OR REPLACE MACRO raw.pack_readings(util_pct, power_w) AS
    hex((1::BIGINT << 32) + (CASE WHEN util_pct BETWEEN 0 AND 655 THEN (100 * least(util_pct, 100))::BIGINT ELSE 65535 END << 16)
        + CASE WHEN power_w BETWEEN 0 AND 6553 THEN (10 * power_w)::BIGINT ELSE 65535 END)[2:];
