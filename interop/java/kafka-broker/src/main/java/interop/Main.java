package interop;

import java.util.Arrays;
import kafka.Kafka;
import kafka.tools.StorageTool;

/** Apache Kafka, formatted and started in one JVM. */
public class Main {
  /** Takes the settings file, then the arguments of Kafka's storage tool. */
  public static void main(String[] args) {
    if (StorageTool.execute(Arrays.copyOfRange(args, 1, args.length), System.out) != 0) {
      throw new IllegalStateException("the storage could not be formatted");
    }
    Kafka.main(new String[] {args[0]});
  }
}
