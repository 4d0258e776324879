package peer;

import com.typesafe.config.ConfigFactory;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;
import org.apache.pekko.NotUsed;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.stream.Attributes;
import org.apache.pekko.stream.FlowShape;
import org.apache.pekko.stream.Materializer;
import org.apache.pekko.stream.javadsl.Broadcast;
import org.apache.pekko.stream.javadsl.Flow;
import org.apache.pekko.stream.javadsl.GraphDSL;
import org.apache.pekko.stream.javadsl.Keep;
import org.apache.pekko.stream.javadsl.Merge;
import org.apache.pekko.stream.javadsl.Sink;
import org.apache.pekko.stream.javadsl.Source;

/** The graphs of the {@code engine} workloads. tests/engine-cases is the same program, and describes it. */
public final class Engine {
  private static final int PARALLELISM = 4;
  private static final int WAVE = 100;
  // One function for every map, so that the JIT can inline it into the stage.
  private static final Flow<Long, Long, NotUsed> SCRAMBLE = Flow.<Long>create().map(Engine::scramble);
  private static final Sink<Long, CompletionStage<Long>> SUM = Sink.fold(0L, Long::sum);

  private final Materializer materializer;
  private final long count;

  private Engine(Materializer materializer, long count) {
    this.materializer = materializer;
    this.count = count;
  }

  public static void main(String[] args) throws IOException {
    var system = ActorSystem.create("engine", ConfigFactory.load("engine"));
    var round = new Engine(Materializer.matFromSystem(system), Long.parseLong(args[1])).round(args[0]);
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (var line = input.readLine(); line != null; line = input.readLine()) {
      long began = System.nanoTime(), rounds = 0, sum = 0;
      for (; System.nanoTime() - began < Double.parseDouble(line) * 1e9; rounds++) {
        sum += round.getAsLong();
      }
      double seconds = (System.nanoTime() - began) / 1e9;
      System.out.println("done " + rounds + " " + seconds + " " + Long.toUnsignedString(sum));
    }
    system.terminate();
  }

  private static long scramble(long number) {
    return (number ^ (number >>> 7)) * 31;
  }

  private LongSupplier round(String name) {
    if (name.equals("materialize")) {
      return this::smallGraphs;
    }
    var graph = source(name).toMat(SUM, Keep.right());
    return () -> graph.run(materializer).toCompletableFuture().join();
  }

  private Source<Long, NotUsed> source(String name) {
    Source<Long, NotUsed> numbers = Source.fromIterator(() -> LongStream.range(0, count).iterator());
    var executor = materializer.executionContext();
    return switch (name) {
      case "maps", "inlined" -> tenMaps(numbers);
      case "broadcast" -> numbers.via(broadcastAndMerge());
      case "boundary" -> boundary(numbers, 16);
      case "boundary-1024" -> boundary(numbers, 1024);
      case "map-async" -> numbers.mapAsync(PARALLELISM, n -> CompletableFuture.completedFuture(scramble(n)));
      case "map-async-pending" ->
          numbers.mapAsync(PARALLELISM, n -> CompletableFuture.supplyAsync(() -> scramble(n), executor));
      default -> throw new IllegalArgumentException("there is no case " + name);
    };
  }

  private static Source<Long, NotUsed> tenMaps(Source<Long, NotUsed> numbers) {
    for (int map = 0; map < 10; map++) {
      numbers = numbers.via(SCRAMBLE);
    }
    return numbers;
  }

  private static Source<Long, NotUsed> boundary(Source<Long, NotUsed> numbers, int capacity) {
    var buffered = SCRAMBLE.addAttributes(Attributes.inputBuffer(capacity, capacity));
    return numbers.via(SCRAMBLE).async().via(buffered);
  }

  private static Flow<Long, Long, NotUsed> broadcastAndMerge() {
    return Flow.fromGraph(GraphDSL.create(b -> {
      var broadcast = b.add(Broadcast.<Long>create(2));
      var merge = b.add(Merge.<Long>create(2));
      b.from(broadcast).via(b.add(SCRAMBLE)).toFanIn(merge);
      b.from(broadcast).via(b.add(SCRAMBLE)).toFanIn(merge);
      return FlowShape.of(broadcast.in(), merge.out());
    }));
  }

  private long smallGraphs() {
    long total = 0;
    for (long first = 0; first < count; first += WAVE) {
      List<CompletionStage<Long>> wave = new ArrayList<>();
      for (long number = first; number < Math.min(count, first + WAVE); number++) {
        wave.add(Source.single(number).via(SCRAMBLE).via(SCRAMBLE).runWith(SUM, materializer));
      }
      // From the last, so that this thread is not woken for each.
      for (int index = wave.size() - 1; index >= 0; index--) {
        total += wave.get(index).toCompletableFuture().join();
      }
    }
    return total;
  }
}
