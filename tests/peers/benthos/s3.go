package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/redpanda-data/benthos/v4/public/service"
)

// Benthos's scanners read 4 KiB at a time, which would be a system call each.
const readSize = 64 << 10

func init() {
	service.MustRegisterBatchInput("s3_objects", service.NewConfigSpec().Fields(
		service.NewStringField("queue_url").Description("Reads the objects that this queue announces.").Optional(),
		service.NewIntField("pollers").Default(1),
		service.NewStringField("bucket").Description("Reads the objects under `prefix`, and ends.").Optional(),
		service.NewStringField("prefix").Default(""),
		service.NewIntField("downloads").Description("How many objects are read at once."),
		service.NewIntField("batch_count").Description("The most messages in a batch."),
		service.NewScannerField("scanner"),
	), newObjectInput)

	service.MustRegisterBatchOutput("s3_objects", service.NewConfigSpec().Fields(
		service.NewStringField("bucket"),
		service.NewInterpolatedStringField("path"),
		service.NewOutputMaxInFlightField(),
	), func(conf *service.ParsedConfig, _ *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
		output := objectOutput{
			client: s3Client(),
			bucket: must(conf.FieldString("bucket")),
			path:   must(conf.FieldInterpolatedString("path")),
		}
		return output, service.BatchPolicy{}, must(conf.FieldMaxInFlight()), nil
	})
}

func awsConfig() aws.Config {
	// The SDK's own client keeps ten idle connections, and would open the others again and again.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}
	settings := must(config.LoadDefaultConfig(context.Background()))
	settings.HTTPClient = client
	return settings
}

func s3Client() *s3.Client {
	return s3.NewFromConfig(awsConfig(), func(options *s3.Options) {
		options.UsePathStyle = true
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
}

// An object to read, and what to do once all of its messages are delivered.
type object struct {
	bucket, key string
	done        func()
}

type objectInput struct {
	handover
	client     *s3.Client
	scanner    *service.OwnedScannerCreator
	batchCount int
}

func newObjectInput(conf *service.ParsedConfig, resources *service.Resources) (service.BatchInput, error) {
	input := objectInput{
		handover:   handover{batches: make(chan delivery)},
		client:     s3Client(),
		scanner:    must(conf.FieldScanner("scanner")),
		batchCount: must(conf.FieldInt("batch_count")),
	}
	objects := make(chan object)
	if conf.Contains("queue_url") {
		followQueue(must(conf.FieldString("queue_url")), must(conf.FieldInt("pollers")), objects)
	} else {
		go input.list(must(conf.FieldString("bucket")), must(conf.FieldString("prefix")), objects)
	}
	var downloads sync.WaitGroup
	for range must(conf.FieldInt("downloads")) {
		downloads.Go(func() {
			buffer := bufio.NewReaderSize(nil, readSize)
			for next := range objects {
				input.read(next, buffer)
			}
		})
	}
	go func() {
		downloads.Wait()
		close(input.batches)
	}()
	resources.Logger().Info("pipeline started")
	return input, nil
}

func (in objectInput) list(bucket, prefix string, objects chan<- object) {
	pages := s3.NewListObjectsV2Paginator(in.client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
	for pages.HasMorePages() {
		for _, entry := range must(pages.NextPage(context.Background())).Contents {
			objects <- object{bucket, *entry.Key, func() {}}
		}
	}
	close(objects)
}

func (in objectInput) read(source object, buffer *bufio.Reader) {
	ctx := context.Background()
	body := must(in.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &source.bucket, Key: &source.key})).Body
	defer body.Close()
	buffer.Reset(body)
	// Acknowledging whole batches spares the scanner's lock for each message.
	scanner := must(in.scanner.Create(io.NopCloser(buffer), func(context.Context, error) error { return nil }, nil))
	var undelivered sync.WaitGroup
	for ended := false; !ended; {
		var batch service.MessageBatch
		if batch, ended = in.nextBatch(scanner); len(batch) > 0 {
			undelivered.Add(1)
			in.batches <- delivery{batch, undelivered.Done}
		}
	}
	check(scanner.Close(ctx))
	go func() {
		undelivered.Wait()
		source.done()
	}()
}

func (in objectInput) nextBatch(scanner *service.OwnedScanner) (batch service.MessageBatch, ended bool) {
	for len(batch) < in.batchCount {
		messages, _, err := scanner.NextBatch(context.Background())
		if errors.Is(err, io.EOF) {
			return batch, true
		}
		batch = append(batch, must(messages, err)...)
	}
	return batch, false
}

// objectOutput puts each message as one object.
type objectOutput struct {
	noLifecycle
	client *s3.Client
	bucket string
	path   *service.InterpolatedString
}

func (out objectOutput) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	for _, message := range batch {
		key, body := must(out.path.TryString(message)), bytes.NewReader(must(message.AsBytes()))
		must(out.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &out.bucket, Key: &key, Body: body}))
	}
	return nil
}
