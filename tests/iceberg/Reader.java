// Reads a table with Iceberg's Java library, which applies delete files. Values are written as client.py writes them.

import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.*;
import org.apache.iceberg.util.ByteBuffers;

class Reader implements FileIO {
    Object rows(Table table) throws IOException {
        var metadata = ((HasTableOperations) table).operations().current();
        var rows = new ArrayList<>();
        var local = new BaseTable(new StaticTableOperations(metadata, this, null), table.name());
        try (var records = IcebergGenerics.read(local).build()) {
            records.forEach(record -> rows.add(plain(record)));
        }
        return rows;
    }

    static Object plain(Object value) {
        if (value instanceof Record record) {
            var fields = new HashMap<String, Object>();
            record.struct().fields().forEach(field -> fields.put(field.name(), plain(record.getField(field.name()))));
            return fields;
        }
        if (value instanceof Map<?, ?> map) {
            var entries = new HashMap<String, Object>();
            map.forEach((key, entry) -> entries.put(plain(key).toString(), plain(entry)));
            return entries;
        }
        if (value instanceof List<?> list) return list.stream().map(Reader::plain).toList();
        if (value instanceof ByteBuffer buffer) return plain(ByteBuffers.toByteArray(buffer));
        if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
        if (value instanceof BigDecimal decimal) return decimal.toPlainString();
        if (value instanceof Float number) return number.doubleValue();
        if (value instanceof OffsetDateTime time) return plain(time.toLocalDateTime()) + "+00:00";
        if (value instanceof LocalDateTime time) return time.toLocalDate() + "T" + plain(time.toLocalTime());
        if (value instanceof LocalTime time) return time.format(DateTimeFormatter.ofPattern("HH:mm:ss.SSSSSS"));
        return value instanceof LocalDate || value instanceof UUID ? value.toString() : value;
    }

    @Override
    public InputFile newInputFile(String location) {
        return new Local(location, Files.localInput(location));
    }

    /** Readers find the footer by the length that the manifest gives, so it must be the true one. */
    @Override
    public InputFile newInputFile(String location, long length) {
        var file = newInputFile(location);
        if (file.getLength() != length) {
            throw new IllegalStateException(location + " has " + file.getLength() + " bytes, not " + length);
        }
        return file;
    }

    @Override
    public OutputFile newOutputFile(String location) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void deleteFile(String location) {
        throw new UnsupportedOperationException();
    }

    /** It keeps the location as the manifests spell it, by which the library looks files up. */
    record Local(String location, InputFile file) implements InputFile {
        public long getLength() { return file.getLength(); }
        public SeekableInputStream newStream() { return file.newStream(); }
        public boolean exists() { return file.exists(); }
    }
}
