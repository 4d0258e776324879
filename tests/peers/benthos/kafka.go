package main

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"
)

func init() {
	service.MustRegisterBatchInput("kafka_records", service.NewConfigSpec().Fields(
		service.NewStringField("brokers"),
		service.NewStringField("topic"),
		service.NewStringField("group"),
		service.NewIntField("batch_count").Description("The size of a batch, which is of one partition."),
		service.NewBoolField("full_batches").Description("For files: waits until a batch is full.").Default(false),
	), newRecordInput)

	service.MustRegisterBatchOutput("kafka_records", service.NewConfigSpec().Fields(
		service.NewStringField("brokers"),
		service.NewStringField("topic"),
		service.NewDurationField("linger"),
		service.NewIntField("batch_bytes"),
		service.NewInterpolatedStringField("key").Optional(),
		service.NewInterpolatedStringField("partition").Optional(),
		service.NewInterpolatedStringField("timestamp_ms").Optional(),
		service.NewOutputMaxInFlightField(),
	), newRecordOutput)
}

type recordInput struct {
	handover
	client      *kgo.Client
	batchCount  int
	fullBatches bool
}

func newRecordInput(conf *service.ParsedConfig, _ *service.Resources) (service.BatchInput, error) {
	input := recordInput{
		handover: handover{batches: make(chan delivery)},
		client: must(kgo.NewClient(
			kgo.SeedBrokers(must(conf.FieldString("brokers"))),
			kgo.ConsumeTopics(must(conf.FieldString("topic"))),
			kgo.ConsumerGroup(must(conf.FieldString("group"))),
			kgo.AutoCommitMarks(),
			// The same records as Sluicebox reads, and librdkafka checks no CRC either.
			kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.DisableFetchCRCValidation(),
			kgo.DisableClientMetrics(),
		)),
		batchCount:  must(conf.FieldInt("batch_count")),
		fullBatches: must(conf.FieldBool("full_batches")),
	}
	go input.consume()
	return input, nil
}

func (in recordInput) consume() {
	waiting := map[int32][]*kgo.Record{}
	for {
		fetches := in.client.PollFetches(context.Background())
		check(fetches.Err())
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			records := append(waiting[fetched.Partition], fetched.Records...)
			ready := len(records)
			if in.fullBatches {
				ready -= ready % in.batchCount
			}
			for batch := range slices.Chunk(records[:ready], in.batchCount) {
				in.deliver(batch)
			}
			if ready > 0 {
				records = slices.Clone(records[ready:])
			}
			waiting[fetched.Partition] = records
		})
	}
}

// deliver makes messages of the values. Metadata costs a map, so only those for files get their timestamp.
func (in recordInput) deliver(records []*kgo.Record) {
	batch := make(service.MessageBatch, len(records))
	for index, record := range records {
		batch[index] = service.NewMessage(record.Value)
		if in.fullBatches {
			batch[index].MetaSetMut("timestamp", record.Timestamp.Unix())
		}
	}
	last := records[len(records)-1]
	in.batches <- delivery{batch, func() { in.client.MarkCommitRecords(last) }}
}

type recordOutput struct {
	noLifecycle
	client                    *kgo.Client
	key, partition, timestamp *service.InterpolatedString
}

func newRecordOutput(conf *service.ParsedConfig, _ *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
	optional := func(name string) *service.InterpolatedString {
		if !conf.Contains(name) {
			return nil
		}
		return must(conf.FieldInterpolatedString(name))
	}
	output := recordOutput{key: optional("key"), partition: optional("partition"), timestamp: optional("timestamp_ms")}
	// Records without a key stay on a partition for a whole Kafka batch.
	partitioner := kgo.StickyKeyPartitioner(nil)
	if output.partition != nil {
		partitioner = kgo.ManualPartitioner()
	}
	output.client = must(kgo.NewClient(
		kgo.SeedBrokers(must(conf.FieldString("brokers"))),
		kgo.DefaultProduceTopic(must(conf.FieldString("topic"))),
		kgo.RecordPartitioner(partitioner),
		kgo.ProducerLinger(must(conf.FieldDuration("linger"))),
		kgo.ProducerBatchMaxBytes(int32(must(conf.FieldInt("batch_bytes")))),
		// max_in_flight is the limit.
		kgo.MaxBufferedRecords(1<<20),
		// The same guarantees and codec as Sluicebox. Idempotence is the default.
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.DisableClientMetrics(),
	))
	return output, service.BatchPolicy{}, must(conf.FieldMaxInFlight()), nil
}

func (out recordOutput) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	records, now := make([]kgo.Record, len(batch)), time.Now()
	// Unlike ProduceSync, this lets the batches of several calls linger together.
	var unacknowledged sync.WaitGroup
	unacknowledged.Add(len(batch))
	acknowledge := func(_ *kgo.Record, err error) {
		check(err)
		unacknowledged.Done()
	}
	for index, message := range batch {
		record := &records[index]
		record.Value, record.Timestamp = must(message.AsBytes()), now
		if out.key != nil {
			record.Key = must(out.key.TryBytes(message))
		}
		if out.partition != nil {
			record.Partition = int32(number(out.partition, message))
		}
		if out.timestamp != nil {
			record.Timestamp = time.UnixMilli(number(out.timestamp, message))
		}
		out.client.Produce(ctx, record, acknowledge)
	}
	unacknowledged.Wait()
	return nil
}

func number(field *service.InterpolatedString, message *service.Message) int64 {
	return must(strconv.ParseInt(must(field.TryString(message)), 10, 64))
}
