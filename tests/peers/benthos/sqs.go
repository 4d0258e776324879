package main

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const (
	messagesPerCall = 10
	// Stands in for a heartbeat.
	visibilitySeconds = 1800
	deleteWithin      = 20 * time.Millisecond
)

type notification struct {
	Records [1]struct {
		S3 struct {
			Bucket struct{ Name string }
			Object struct{ Key string }
		}
	}
}

// followQueue passes on the object of each message, and deletes the message once that is done.
func followQueue(queueURL string, pollers int, objects chan<- object) {
	client, receipts := sqs.NewFromConfig(awsConfig()), make(chan *string)
	go deleteInBatches(client, queueURL, receipts)
	for range pollers {
		go func() {
			for {
				for _, message := range receive(client, queueURL) {
					var event notification
					check(json.Unmarshal([]byte(*message.Body), &event))
					named := event.Records[0].S3
					key := must(url.QueryUnescape(named.Object.Key))
					objects <- object{named.Bucket.Name, key, func() { receipts <- message.ReceiptHandle }}
				}
			}
		}()
	}
}

func receive(client *sqs.Client, queueURL string) []types.Message {
	return must(client.ReceiveMessage(context.Background(), &sqs.ReceiveMessageInput{
		QueueUrl:            &queueURL,
		MaxNumberOfMessages: messagesPerCall,
		WaitTimeSeconds:     20,
		VisibilityTimeout:   visibilitySeconds,
	})).Messages
}

func deleteInBatches(client *sqs.Client, queueURL string, receipts <-chan *string) {
	for first := range receipts {
		request := &sqs.DeleteMessageBatchInput{QueueUrl: &queueURL}
		for index, receipt := range gather(first, receipts) {
			entry := types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(index)), ReceiptHandle: receipt}
			request.Entries = append(request.Entries, entry)
		}
		go func() { must(client.DeleteMessageBatch(context.Background(), request)) }()
	}
}

func gather(first *string, receipts <-chan *string) []*string {
	batch, deadline := []*string{first}, time.After(deleteWithin)
	for len(batch) < messagesPerCall {
		select {
		case receipt := <-receipts:
			batch = append(batch, receipt)
		case <-deadline:
			return batch
		}
	}
	return batch
}
