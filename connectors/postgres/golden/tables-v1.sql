CREATE TABLE sluicebox_offsets (
    target text,
    consumer_group text,
    topic text,
    partition integer,
    version smallint NOT NULL,
    cluster_id text NOT NULL,
    topic_id text NOT NULL,
    next_offset bigint NOT NULL CHECK (next_offset >= 0),
    cut_at bigint,
    writer bigint NOT NULL,
    time timestamptz NOT NULL,
    PRIMARY KEY (target, consumer_group, topic, partition)
);

CREATE TABLE sluicebox_dead_letters (
    version smallint NOT NULL,
    time timestamptz NOT NULL,
    pipeline text NOT NULL,
    target text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    record_offset bigint NOT NULL,
    cause text NOT NULL,
    message text NOT NULL,
    key bytea,
    value bytea
);
