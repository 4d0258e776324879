package peer;

import com.typesafe.config.Config;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.pekko.Done;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.kafka.CommitterSettings;
import org.apache.pekko.kafka.ConsumerMessage.CommittableMessage;
import org.apache.pekko.kafka.ConsumerSettings;
import org.apache.pekko.kafka.Subscriptions;
import org.apache.pekko.kafka.javadsl.Committer;
import org.apache.pekko.kafka.javadsl.Consumer;
import org.apache.pekko.stream.connectors.s3.javadsl.S3;
import org.apache.pekko.stream.javadsl.Sink;
import org.apache.pekko.stream.javadsl.Source;

/** A topic to files in S3, at least once: an offset is committed after all before it is stored. */
record Archive(ActorSystem system, String format, String topic, String bucket, int recordsPerFile) {
  private static final int MOST_PARTITIONS = 1024;

  /** One source for all partitions, because a source for each would pause and resume the others. */
  Consumer.DrainingControl<Done> start() {
    Config settings = system.settings().config().getConfig("archive");
    String field = settings.getString("field");
    Writing<?> writing = Writing.of(format, field, settings.getInt("levels." + format));
    Map<Integer, OpenFiles<?>> partitions = new ConcurrentHashMap<>();
    var kafka =
        ConsumerSettings.create(system, new ByteArrayDeserializer(), new ByteArrayDeserializer())
            .withGroupId(bucket);
    return Consumer.committableSource(kafka, Subscriptions.topics(topic))
        .groupedWithin(settings.getInt("records-per-batch"), settings.getDuration("batch-within"))
        .mapConcat(Archive::byPartition)
        .groupBy(MOST_PARTITIONS, batch -> partition(batch.get(0)))
        .map(
            batch ->
                partitions
                    .computeIfAbsent(
                        partition(batch.get(0)), it -> new OpenFiles<>(writing, field, recordsPerFile))
                    .add(batch))
        .filter(shipment -> !shipment.files().isEmpty())
        .async()
        .mergeSubstreams()
        .mapAsync(settings.getInt("parallel-uploads"), this::upload)
        .mapConcat(shipment -> shipment.offset().stream().toList())
        .toMat(Committer.sink(CommitterSettings.create(system)), Consumer::createDrainingControl)
        .run(system);
  }

  /** A poll gives each partition's records together, so these stretches are long. */
  private static List<List<CommittableMessage<byte[], byte[]>>> byPartition(
      List<CommittableMessage<byte[], byte[]>> batch) {
    var messages = new ArrayList<>(batch);
    var stretches = new ArrayList<List<CommittableMessage<byte[], byte[]>>>();
    for (int start = 0, end = 1; start < messages.size(); end++) {
      if (end == messages.size() || partition(messages.get(end)) != partition(messages.get(start))) {
        stretches.add(messages.subList(start, end));
        start = end;
      }
    }
    return stretches;
  }

  private static int partition(CommittableMessage<?, ?> message) {
    return message.record().partition();
  }

  private CompletionStage<OpenFiles.Shipment> upload(OpenFiles.Shipment shipment) {
    return Source.from(shipment.files())
        .mapAsyncUnordered(
            shipment.files().size(),
            file -> Source.single(file.bytes()).runWith(S3.multipartUpload(bucket, file.key()), system))
        .runWith(Sink.ignore(), system)
        .thenApply(done -> shipment);
  }
}
