import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * Counts the numbers 0, 1, 2... by their remainder of 4. Arguments: a folder, how many numbers and,
 * if a FileSink is to write them, its URL.
 *
 * <p>The file `count-KEY` in the folder holds the key's count, the count with which the task began,
 * and the parallelism. A file named `throw` is taken away and answered with an exception. One
 * named `hang` is taken away too, and the task then takes no record and no snapshot.
 */
public class Counting extends RichMapFunction<Long, Long> {
    private static final int KEYS = 4;

    private final String folder;
    private final Long[] began = new Long[KEYS];
    private transient ValueState<Long> state;

    Counting(String folder) {
        this.folder = folder;
    }

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
    }

    @Override
    public Long map(Long number) throws Exception {
        if (Files.deleteIfExists(Path.of(folder, "throw"))) {
            throw new IllegalStateException("asked to throw");
        }
        if (Files.deleteIfExists(Path.of(folder, "hang"))) {
            Thread.sleep(Long.MAX_VALUE);
        }
        int key = (int) (number % KEYS);
        long before = state.value() == null ? 0 : state.value();
        if (before != number / KEYS) {
            throw new AssertionError("number " + number + " found the count " + before);
        }
        if (began[key] == null) {
            began[key] = before;
        }
        state.update(before + 1);
        int parallelism = getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
        Path draft = Path.of(folder, "draft-" + key);
        Files.writeString(draft, (before + 1) + " " + began[key] + " " + parallelism);
        Files.move(draft, Path.of(folder, "count-" + key), StandardCopyOption.ATOMIC_MOVE);
        return number;
    }

    public static void main(String[] args) throws Exception {
        var numbers = new DataGeneratorSource<Long>(
                number -> number, Long.parseLong(args[1]), RateLimiterStrategy.perSecond(20), Types.LONG);
        var env = StreamExecutionEnvironment.getExecutionEnvironment();
        var counted = env.fromSource(numbers, WatermarkStrategy.noWatermarks(), "numbers").uid("numbers").setParallelism(1)
                .keyBy(number -> number % KEYS, Types.LONG)
                .map(new Counting(args[0])).uid("count");
        if (args.length > 2) {
            var files = FileSink.forRowFormat(new org.apache.flink.core.fs.Path(args[2]), new SimpleStringEncoder<Long>());
            counted.sinkTo(files.withRollingPolicy(OnCheckpointRollingPolicy.build()).build()).uid("files");
        } else {
            counted.sinkTo(new DiscardingSink<>());
        }
        env.execute("counting");
    }
}
