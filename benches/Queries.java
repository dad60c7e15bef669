import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;

/**
 * Runs SQL jobs one after another in one JVM, so that all but the first find it warm.
 *
 * <p>Each line of input has, between tabs: the source's definition, the query, the output folder,
 * `updates` or `appends`, and settings as KEY=VALUE. The answer is a line with the job's own
 * milliseconds, which leave out planning and the start of its cluster.
 */
public class Queries {
    public static void main(String[] args) throws Exception {
        // Flink logs its errors to standard output, where they would be read as answers.
        var answers = System.out;
        System.setOut(System.err);
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            answers.println(run(line.split("\t")));
        }
    }

    private static long run(String[] job) throws Exception {
        var settings = new Configuration();
        for (int index = 4; index < job.length; index++) {
            var setting = job[index].split("=", 2);
            settings.setString(setting[0], setting[1]);
        }
        var env = StreamExecutionEnvironment.createLocalEnvironment(settings);
        var tables = StreamTableEnvironment.create(env);
        tables.executeSql(job[0]);
        var result = tables.sqlQuery(job[1]);
        if (job[3].equals("appends")) {
            var files = TableDescriptor.forConnector("filesystem").option("path", job[2]).format("json")
                    .option("json.timestamp-format.standard", "ISO-8601").build();
            return result.executeInsert(files).getJobClient().get().getJobExecutionResult().get().getNetRuntime();
        }
        // The file connector of Flink's SQL takes no updates.
        tables.toChangelogStream(result, Schema.derived(), ChangelogMode.upsert())
                .map(row -> "{\"account\":\"" + row.getField(0) + "\",\"n\":" + row.getField(1)
                        + ",\"total\":" + row.getField(2) + "}", Types.STRING)
                .sinkTo(FileSink.forRowFormat(new Path(job[2]), new SimpleStringEncoder<String>())
                        .withBucketAssigner(new BasePathBucketAssigner<>()).build());
        return env.execute().getNetRuntime();
    }
}
