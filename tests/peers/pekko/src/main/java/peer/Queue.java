package peer;

import com.typesafe.config.Config;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletionStage;
import org.apache.pekko.Done;
import org.apache.pekko.NotUsed;
import org.apache.pekko.stream.OverflowStrategy;
import org.apache.pekko.stream.javadsl.Flow;
import org.apache.pekko.stream.javadsl.Keep;
import org.apache.pekko.stream.javadsl.Sink;
import org.apache.pekko.stream.javadsl.Source;
import software.amazon.awssdk.core.client.config.SdkAdvancedAsyncClientOption;
import software.amazon.awssdk.services.sqs.SqsAsyncClient;
import software.amazon.awssdk.services.sqs.model.DeleteMessageBatchRequestEntry;
import software.amazon.awssdk.services.sqs.model.Message;
import software.amazon.awssdk.services.sqs.model.ReceiveMessageRequest;
import software.amazon.awssdk.services.sqs.model.ReceiveMessageResponse;

/**
 * Parallel long polls and batched deletes: what the connector's SqsSource and SqsAckSink.grouped
 * do, on the same SDK client.
 */
final class Queue {
  private static final int SQS_BATCH = 10;

  private final Config settings;
  private final String url;
  private final SqsAsyncClient client;

  Queue(Config settings) {
    this.settings = settings;
    this.url = settings.getString("queue");
    // Completing a future only wakes a stream, which is not worth a hop to another thread.
    this.client =
        SqsAsyncClient.builder()
            .asyncConfiguration(
                async ->
                    async.advancedOption(
                        SdkAdvancedAsyncClientOption.FUTURE_COMPLETION_EXECUTOR, Runnable::run))
            .build();
  }

  Source<Message, NotUsed> messages() {
    int polls = settings.getInt("parallel-polls");
    var poll =
        ReceiveMessageRequest.builder()
            .queueUrl(url)
            .maxNumberOfMessages(SQS_BATCH)
            .waitTimeSeconds(20)
            .visibilityTimeout((int) settings.getDuration("visibility-timeout").toSeconds())
            .build();
    return Source.repeat(poll)
        .mapAsyncUnordered(polls, client::receiveMessage)
        .mapConcat(ReceiveMessageResponse::messages)
        .buffer(polls * SQS_BATCH, OverflowStrategy.backpressure());
  }

  Sink<Message, CompletionStage<Done>> deleteSink() {
    return Flow.of(Message.class)
        .groupedWithin(SQS_BATCH, settings.getDuration("delete-within"))
        .mapAsyncUnordered(settings.getInt("parallel-deletes"), this::delete)
        .toMat(Sink.ignore(), Keep.right());
  }

  private CompletionStage<?> delete(List<Message> messages) {
    var entries = new ArrayList<DeleteMessageBatchRequestEntry>();
    for (Message message : messages) {
      entries.add(
          DeleteMessageBatchRequestEntry.builder()
              .id(Integer.toString(entries.size()))
              .receiptHandle(message.receiptHandle())
              .build());
    }
    return client.deleteMessageBatch(batch -> batch.queueUrl(url).entries(entries));
  }
}
