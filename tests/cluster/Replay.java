import java.lang.management.ManagementFactory;
import java.util.List;
import org.apache.flink.api.common.ExecutionMode;
import org.apache.flink.api.common.functions.GroupCombineFunction;
import org.apache.flink.api.common.functions.GroupReduceFunction;
import org.apache.flink.api.common.functions.MapPartitionFunction;
import org.apache.flink.api.java.DataSet;
import org.apache.flink.api.java.ExecutionEnvironment;
import org.apache.flink.api.java.Utils.CollectHelper;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.optimizer.Optimizer;
import org.apache.flink.optimizer.plantranslate.JobGraphGenerator;
import org.apache.flink.util.Collector;

/**
 * A DataSet job with the operators that Beam's Flink runner makes of our graph, and elements of its sizes.
 *
 * <p>Arguments: the cluster's port, this class's jar, the steps of the graph, the batches that each plans,
 * and the size of an element. Prints the CPU seconds of planning, and then the size of the last group.
 */
public class Replay {
  static class Plan implements MapPartitionFunction<byte[], byte[]> {
    final int batches, size;

    Plan(int batches, int size) {
      this.batches = batches;
      this.size = size;
    }

    public void mapPartition(Iterable<byte[]> states, Collector<byte[]> out) {
      for (byte[] state : states) for (int batch = 0; batch < batches; batch++) out.collect(new byte[size]);
    }
  }

  static class Run implements MapPartitionFunction<byte[], byte[]> {
    public void mapPartition(Iterable<byte[]> batches, Collector<byte[]> out) {
      batches.forEach(out::collect);
    }
  }

  static class OneKey implements KeySelector<byte[], Integer> {
    public Integer getKey(byte[] element) {
      return 0;
    }
  }

  /** Beam's GroupByKey joins a key's values into one record, before the shuffle and again after it. */
  static class Gather implements GroupCombineFunction<byte[], byte[]>, GroupReduceFunction<byte[], byte[]> {
    public void combine(Iterable<byte[]> values, Collector<byte[]> out) {
      int size = 0;
      for (byte[] value : values) size += value.length;
      out.collect(new byte[size]);
    }

    public void reduce(Iterable<byte[]> values, Collector<byte[]> out) {
      combine(values, out);
    }
  }

  public static void main(String[] arguments) throws Exception {
    var flink = ExecutionEnvironment.createRemoteEnvironment("127.0.0.1", Integer.parseInt(arguments[0]), arguments[1]);
    flink.setParallelism(4);
    flink.getConfig().setExecutionMode(ExecutionMode.BATCH_FORCED);
    DataSet<byte[]> line = flink.fromElements(new byte[1]);
    var plan = new Plan(Integer.parseInt(arguments[3]), Integer.parseInt(arguments[4]));
    for (int stretch = 0; stretch < Integer.parseInt(arguments[2]); stretch++) {
      // A second operator follows each of Beam's fused steps, and picks one of its outputs.
      line = line.mapPartition(plan).filter(element -> true).rebalance();
      line = line.mapPartition(new Run()).filter(element -> true);
      line = line.groupBy(new OneKey()).combineGroup(new Gather()).groupBy(new OneKey()).reduceGroup(new Gather());
    }
    var clock = ManagementFactory.getThreadMXBean();
    var last = new CollectHelper<>("last", line.getType().createSerializer(flink.getConfig()));
    line.output(last);
    long start = clock.getCurrentThreadCpuTime();
    new JobGraphGenerator().compileJobGraph(new Optimizer(new Configuration()).compile(flink.createProgramPlan("plan", false)));
    System.out.println((clock.getCurrentThreadCpuTime() - start) / 1e9);
    List<byte[]> groups = flink.execute("replay").getAccumulatorResult("last");
    System.out.println(groups.get(0).length - Integer.BYTES);
    System.exit(0);
  }
}
