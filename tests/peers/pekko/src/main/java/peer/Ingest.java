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
import org.apache.pekko.stream.javadsl.Source;
import software.amazon.awssdk.services.sqs.model.Message;

/** SQS notifications to S3 objects to records to Kafka, at least once, on Pekko Connectors. */
public final class Ingest {
  private final Config settings;
  private final String topic;
  private final Reading reading = Reading.fromEnvironment();
  private final Downloads downloads;

  private Ingest(Config settings) {
    this.settings = settings;
    this.topic = settings.getString("topic");
    this.downloads = new Downloads(settings, reading);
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
        .map(downloads::records)
        .reduce(Source::concatLazy)
        .orElseGet(Source::empty)
        .map(this::envelope)
        .concatLazy(Source.single(last));
  }

  private Envelope<byte[], byte[], List<Message>> envelope(List<byte[]> values) {
    var records = new ArrayList<ProducerRecord<byte[], byte[]>>(values.size());
    for (byte[] value : values) {
      records.add(new ProducerRecord<>(topic, reading.isKeyed() ? reading.key(value) : null, value));
    }
    return ProducerMessage.multi(records, List.of());
  }
}
