import java.io.FileOutputStream;
import java.io.IOException;
import org.apache.flink.api.common.operators.ProcessingTimeService;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;

/**
 * Runs a GROUP BY over a watched folder, and appends its updates to a file at least once.
 *
 * <p>Arguments: the schema of the table `events`, its folder, the query, and the file. The query's
 * columns are k, n and tag.
 */
public class Updates {
    public static void main(String[] args) throws Exception {
        var env = StreamExecutionEnvironment.getExecutionEnvironment();
        var tables = StreamTableEnvironment.create(env);
        tables.executeSql("CREATE TABLE events (" + args[0] + ") WITH ('connector' = 'filesystem', 'path' = 'file://"
                + args[1] + "', 'format' = 'json', 'source.monitor-interval' = '500ms')");
        String file = args[3];
        Sink<Row> sink = context -> new Appender(file, context.getProcessingTimeService());
        tables.toChangelogStream(tables.sqlQuery(args[2]), Schema.derived(), ChangelogMode.upsert()).sinkTo(sink);
        env.execute("updates");
    }

    /** Writes 50 ms of rows at a time, since a system call for each row would slow the job. */
    private static class Appender implements SinkWriter<Row> {
        private final FileOutputStream file;
        private final ProcessingTimeService clock;
        private final StringBuilder lines = new StringBuilder();

        Appender(String file, ProcessingTimeService clock) throws IOException {
            this.file = new FileOutputStream(file, true);
            this.clock = clock;
        }

        @Override
        public void write(Row row, Context context) {
            if (lines.isEmpty()) {
                clock.registerTimer(clock.getCurrentProcessingTime() + 50, time -> flush(false));
            }
            lines.append("{\"k\":").append(row.getField(0)).append(",\"n\":").append(row.getField(1))
                    .append(",\"tag\":").append(row.getField(2)).append("}\n");
        }

        @Override
        public void flush(boolean endOfInput) throws IOException {
            file.write(lines.toString().getBytes());
            lines.setLength(0);
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }
}
