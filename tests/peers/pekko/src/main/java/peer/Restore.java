package peer;

import com.typesafe.config.Config;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletionStage;
import java.util.stream.Collectors;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.pekko.Done;
import org.apache.pekko.NotUsed;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.kafka.ProducerMessage;
import org.apache.pekko.kafka.ProducerMessage.Envelope;
import org.apache.pekko.kafka.ProducerSettings;
import org.apache.pekko.kafka.javadsl.Producer;
import org.apache.pekko.stream.connectors.s3.javadsl.S3;
import org.apache.pekko.stream.javadsl.Sink;
import org.apache.pekko.stream.javadsl.Source;

/** A backup of JSON envelopes to a topic, with its partitions, order, keys and timestamps. */
record Restore(ActorSystem system, String bucket, String prefix, String topic) {
  /** It reads and produces with the settings of `ingest`. */
  CompletionStage<Done> start() {
    Config settings = system.settings().config().getConfig("ingest");
    var downloads = new Downloads(settings, new Reading(Reading.Format.LINES, null));
    var kafka = ProducerSettings.create(system, new ByteArraySerializer(), new ByteArraySerializer());
    return S3.listBucket(bucket, Optional.of(prefix))
        .map(entry -> new ObjectName(bucket, entry.getKey()))
        .filter(ObjectName::isZstd)
        .grouped(Integer.MAX_VALUE)
        .mapConcat(Restore::byFolder)
        .flatMapMerge(
            settings.getInt("parallel-objects"),
            files -> Source.from(files).flatMapConcat(downloads::records).map(this::records).async())
        .via(Producer.flexiFlow(kafka))
        .runWith(Sink.ignore(), system);
  }

  /** Each partition has a folder, whose listing is in the order of offsets. */
  private static Collection<List<ObjectName>> byFolder(List<ObjectName> files) {
    return files.stream()
        .collect(Collectors.groupingBy(file -> file.key().substring(0, file.key().lastIndexOf('/'))))
        .values();
  }

  private Envelope<byte[], byte[], NotUsed> records(List<byte[]> lines) throws IOException {
    var records = new ArrayList<ProducerRecord<byte[], byte[]>>(lines.size());
    for (byte[] line : lines) {
      records.add(Envelopes.restore(line, topic));
    }
    return ProducerMessage.multi(records);
  }
}
