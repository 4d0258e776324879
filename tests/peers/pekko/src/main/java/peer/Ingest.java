package peer;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.pekko.NotUsed;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.kafka.ProducerMessage;
import org.apache.pekko.kafka.ProducerMessage.Envelope;
import org.apache.pekko.kafka.ProducerSettings;
import org.apache.pekko.kafka.javadsl.Producer;
import org.apache.pekko.stream.connectors.s3.javadsl.S3;
import org.apache.pekko.stream.javadsl.Compression;
import org.apache.pekko.stream.javadsl.Framing;
import org.apache.pekko.stream.javadsl.FramingTruncation;
import org.apache.pekko.stream.javadsl.Source;
import org.apache.pekko.util.ByteString;
import software.amazon.awssdk.services.sqs.model.Message;

/** SQS notifications to S3 objects to lines to Kafka, at least once, on Pekko Connectors. */
public final class Ingest {
  private static final ByteString NEWLINE = ByteString.fromString("\n");
  private static final int MAX_LINE_BYTES = 1 << 20;

  private final Config settings;
  private final String topic;

  private Ingest(Config settings) {
    this.settings = settings;
    this.topic = settings.getString("topic");
  }

  /** Runs until killed, with the settings of the workload that the one argument names. */
  public static void main(String[] args) {
    Config common = ConfigFactory.load();
    String tuned = "workloads." + args[0];
    Config config = common.hasPath(tuned) ? common.getConfig(tuned).withFallback(common) : common;
    new Ingest(config.getConfig("ingest")).run(ActorSystem.create("ingest", config));
  }

  private void run(ActorSystem system) {
    var queue = new Queue(settings);
    var kafka = ProducerSettings.create(system, new ByteArraySerializer(), new ByteArraySerializer());
    queue
        .messages()
        .flatMapMerge(settings.getInt("parallel-objects"), this::recordsThenMessage)
        .via(Producer.flexiFlow(kafka))
        .mapConcat(acknowledged -> acknowledged.passThrough())
        .runWith(queue.deleteSink(), system)
        .whenComplete(
            (done, failure) -> {
              System.err.println("pipeline stopped: " + failure);
              System.exit(1);
            });
    System.err.println("{\"message\":\"pipeline started\"}");
  }

  /** The producer flow keeps order, so the message leaves it only after all of its records. */
  private Source<Envelope<byte[], byte[], List<Message>>, NotUsed> recordsThenMessage(
      Message message) {
    Envelope<byte[], byte[], List<Message>> last = ProducerMessage.passThrough(List.of(message));
    return ObjectName.allIn(message.body()).stream()
        .map(this::lines)
        .reduce(Source::concatLazy)
        .orElseGet(Source::empty)
        .grouped(settings.getInt("lines-per-envelope"))
        .map(this::envelope)
        .concatLazy(Source.single(last));
  }

  private Source<ByteString, NotUsed> lines(ObjectName object) {
    Source<ByteString, ?> bytes = S3.getObject(object.bucket(), object.key());
    if (object.isGzip()) {
      bytes = bytes.via(Compression.gzipDecompress(settings.getBytes("gunzip-chunk").intValue()));
    }
    return bytes
        .via(Framing.delimiter(NEWLINE, MAX_LINE_BYTES, FramingTruncation.ALLOW))
        .mapMaterializedValue(metadata -> NotUsed.getInstance());
  }

  private Envelope<byte[], byte[], List<Message>> envelope(List<ByteString> lines) {
    var records = new ArrayList<ProducerRecord<byte[], byte[]>>(lines.size());
    for (ByteString line : lines) {
      records.add(new ProducerRecord<>(topic, line.toArrayUnsafe()));
    }
    return ProducerMessage.multi(records, List.of());
  }
}
