package peer;

import java.util.Scanner;
import java.util.concurrent.CompletionStage;
import org.apache.pekko.Done;
import org.apache.pekko.actor.ActorSystem;

/**
 * Runs the jobs on its standard input in turn, so that one warm JVM serves them all. They are
 * {@code archive FORMAT TOPIC BUCKET RECORDS_PER_FILE}, which runs until the word {@code stop}, and
 * {@code restore BUCKET PREFIX TOPIC}.
 */
public final class Jobs {
  private Jobs() {}

  /** Prints {@code job done} after each job, and exits if one fails. */
  public static void main(String[] args) {
    var system = ActorSystem.create("jobs");
    var words = new Scanner(System.in);
    while (words.hasNext()) {
      if (words.next().equals("archive")) {
        var running = new Archive(system, words.next(), words.next(), words.next(), words.nextInt()).start();
        exitOnFailure(running.streamCompletion());
        words.next("stop");
        running.drainAndShutdown(system.dispatcher()).toCompletableFuture().join();
      } else {
        var restore = new Restore(system, words.next(), words.next(), words.next());
        exitOnFailure(restore.start()).toCompletableFuture().join();
      }
      System.err.println("job done");
    }
    System.exit(0);
  }

  private static CompletionStage<Done> exitOnFailure(CompletionStage<Done> job) {
    return job.exceptionally(
        failure -> {
          failure.printStackTrace();
          Runtime.getRuntime().halt(1);
          return Done.getInstance();
        });
  }
}
