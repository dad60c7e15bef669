import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.api.operators.StreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.internal.TableResultInternal;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.utils.CastExecutor;
import org.apache.flink.table.planner.codegen.CodeGeneratorContext;
import org.apache.flink.table.planner.functions.casting.CastRule;
import org.apache.flink.table.planner.functions.casting.CastRuleProvider;
import org.apache.flink.table.runtime.operators.CodeGenOperatorFactory;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/**
 * Writes Flink's answer beside each question in the given files that has none. docs/flink-functions.md describes them.
 *
 * <p>A query runs as a job. An expression is planned as usual, and its generated operator is then given the rows one
 * by one, since a job would take a second and end at the first row that fails.
 */
@SuppressWarnings({"unchecked", "rawtypes"})
public class Answers {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final CompletableFuture<StreamOperatorParameters<?>> HOST = new CompletableFuture<>();

    private final StreamExecutionEnvironment env = environment();
    private final StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    private final Map<LogicalType, CastExecutor> printers = new HashMap<>();
    private String[] columns;
    private final List<String> cells = new ArrayList<>();
    private List<RowData> rows;

    public static void main(String[] files) throws Exception {
        // The job that never ends would otherwise keep the process alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        var host = environment();
        host.fromData(0).transform("host", Types.INT, new Host());
        host.executeAsync();
        for (var file : files) {
            var answers = new Answers();
            var lines = new ArrayList<String>();
            for (var line : Files.readAllLines(Path.of(file))) {
                lines.add(answers.read(line));
            }
            Files.write(Path.of(file), (String.join("\n", lines) + "\n").getBytes(StandardCharsets.UTF_8));
        }
        System.exit(0);
    }

    private static StreamExecutionEnvironment environment() {
        var settings = Map.of("rest.bind-address", "localhost", "taskmanager.host", "localhost",
                "taskmanager.bind-host", "localhost", "restart-strategy.type", "none", "table.local-time-zone", "UTC");
        return StreamExecutionEnvironment.createLocalEnvironment(1, Configuration.fromMap(settings));
    }

    /** Lends the task of a running job to the generated operators, which cannot be created without one. */
    private static class Host extends AbstractStreamOperatorFactory<Integer>
            implements OneInputStreamOperatorFactory<Integer, Integer> {
        @Override
        public <T extends StreamOperator<Integer>> T createStreamOperator(StreamOperatorParameters<Integer> given) {
            HOST.complete(given);
            return new CompletableFuture<T>().join();
        }

        @Override
        public Class<? extends StreamOperator> getStreamOperatorClass(ClassLoader loader) {
            return OneInputStreamOperator.class;
        }
    }

    private String read(String line) throws Exception {
        if (line.startsWith("zone ")) {
            tables.getConfig().setLocalTimeZone(ZoneId.of(line.substring(5)));
            printers.clear();
        } else if (line.startsWith("table ")) {
            columns = line.substring(6).split(" \\| ");
            cells.clear();
            rows = null;
        } else if (line.startsWith("row ")) {
            cells.add(line.substring(4));
        } else if (!line.isEmpty() && !line.startsWith("#") && !line.contains("\t")) {
            if (rows == null) {
                createTable();
            }
            try {
                return line + "\t" + (line.startsWith("SELECT ") ? query(line) : expression(line));
            } catch (Exception | AssertionError | LinkageError refusal) {
                Throwable cause = refusal;
                while (cause.getCause() != null && cause.getCause() != cause) {
                    cause = cause.getCause();
                }
                System.err.println(line + ": " + cause.toString().lines().findFirst().orElse(""));
                return line + "\tinvalid";
            }
        }
        return line;
    }

    private void createTable() throws Exception {
        RowData empty = GenericRowData.of(StringData.fromString(""));
        var seed = DataTypes.ROW(DataTypes.FIELD("e", DataTypes.STRING()));
        createView("seed", List.of(empty), (RowType) seed.getLogicalType());
        rows = new ArrayList<>();
        RowType type = null;
        for (var row : cells) {
            var casts = new ArrayList<String>();
            for (var cell : row.split(" \\| ")) {
                var column = columns[casts.size()].split(" ", 2);
                casts.add("CAST(" + cell + " AS " + column[1] + ") AS " + column[0]);
            }
            var table = tables.sqlQuery("SELECT " + String.join(", ", casts) + " FROM seed");
            var fields = rowType(table).getFields().stream()
                    .map(it -> new RowType.RowField(it.getName(), it.getType().copy(true)));
            type = new RowType(false, fields.toList());
            rows.add(new RowDataSerializer(type).toBinaryRow(new Calculation(table).apply(empty)).copy());
        }
        createView("t", rows, type);
    }

    private void createView(String name, List<RowData> rows, RowType type) {
        tables.dropTemporaryView(name);
        tables.createTemporaryView(name, env.fromData(rows, InternalTypeInfo.of(type)));
    }

    private static RowType rowType(Table table) {
        return (RowType) table.getResolvedSchema().toPhysicalRowDataType().getLogicalType();
    }

    /** The type, and for each row the value as text, null, or false if Flink fails on it. */
    private String expression(String sql) throws Exception {
        var table = tables.sqlQuery("SELECT " + sql + " AS v, 0 AS other FROM t");
        var type = rowType(table).getTypeAt(0);
        var calculation = new Calculation(table);
        var values = new ArrayList<Object>();
        for (var row : rows) {
            try {
                values.add(text(calculation.apply(row), 0, type));
            } catch (Exception failure) {
                values.add(false);
            }
        }
        return name(type) + "\t" + JSON.writeValueAsString(values);
    }

    /** The columns, and the sorted rows that remain once all changes are applied. */
    private String query(String sql) throws Exception {
        var table = tables.sqlQuery(sql);
        var type = rowType(table);
        var result = new ArrayList<String>();
        for (var changes = ((TableResultInternal) table.execute()).collectInternal(); changes.hasNext(); ) {
            var change = changes.next();
            var values = new ArrayList<String>();
            for (var column : type.getChildren()) {
                values.add(text(change, values.size(), column));
            }
            if (change.getRowKind() == RowKind.INSERT || change.getRowKind() == RowKind.UPDATE_AFTER) {
                result.add(JSON.writeValueAsString(values));
            } else {
                result.remove(JSON.writeValueAsString(values));
            }
        }
        result.sort(Comparator.naturalOrder());
        return name(type) + "\t[" + String.join(",", result) + "]";
    }

    private static String name(LogicalType type) {
        return type.asSummaryString().replace(" NOT NULL", "").replace("`", "");
    }

    /** As CAST(... AS STRING) writes it, but bytes in hexadecimal. */
    private String text(RowData row, int index, LogicalType type) {
        var value = RowData.createFieldGetter(type.copy(true), index).getFieldOrNull(row);
        if (value == null || value instanceof byte[]) {
            return value == null ? null : HexFormat.of().withUpperCase().formatHex((byte[]) value);
        }
        var loader = Answers.class.getClassLoader();
        var generator = new CodeGeneratorContext(tables.getConfig(), loader);
        var context = CastRule.Context.create(false, false, tables.getConfig().getLocalTimeZone(), loader, generator);
        var string = DataTypes.STRING().getLogicalType();
        var printer = printers.computeIfAbsent(type, it -> CastRuleProvider.create(context, it, string));
        return printer.cast(value).toString();
    }

    /** The operator that Flink generates for a SELECT without WHERE. */
    private class Calculation {
        private final OneInputStreamOperator operator;
        private RowData result;

        Calculation(Table table) throws Exception {
            Transformation<?> step = tables.toDataStream(table).getTransformation();
            while (!(step instanceof OneInputTransformation<?, ?> one
                    && one.getOperatorFactory() instanceof CodeGenOperatorFactory)) {
                step = step.getInputs().get(0);
            }
            var output = (Output) Proxy.newProxyInstance(
                    Answers.class.getClassLoader(), new Class<?>[] {Output.class}, (proxy, method, arguments) -> {
                        result = (RowData) ((StreamRecord) arguments[0]).getValue();
                        return null;
                    });
            var host = HOST.join();
            var clock = host.getProcessingTimeService();
            var factory = (CodeGenOperatorFactory) ((OneInputTransformation) step).getOperatorFactory();
            factory.setProcessingTimeService(clock);
            operator = (OneInputStreamOperator) factory.createStreamOperator(new StreamOperatorParameters(
                    host.getContainingTask(), host.getStreamConfig(), output, () -> clock, null,
                    host.getMailboxExecutor()));
            operator.open();
        }

        RowData apply(RowData row) throws Exception {
            operator.processElement(new StreamRecord<>(row));
            return result;
        }
    }
}
