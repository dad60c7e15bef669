"""Checks what a table's metadata says of its files against the files themselves."""

import math
import uuid
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import from_bytes
from pyiceberg.expressions import EqualTo, IsNaN, IsNull
from pyiceberg.manifest import DataFileContent, ManifestEntryStatus


def same(actual, expected, what):
    assert actual == expected, f"{what}: {actual!r}, not {expected!r}"


def is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def comparable(value):
    return value.bytes if isinstance(value, uuid.UUID) else value


def columns(fields, arrays):
    """Yields the id and the values of each field outside lists and maps. Times are counts, as transforms take them."""
    for field, array in zip(fields, arrays, strict=True):
        if pa.types.is_struct(field.type):
            yield from columns(field.type, array.flatten())
        elif not pa.types.is_nested(field.type):
            if pa.types.is_temporal(field.type):
                array = array.cast(pa.int32() if pa.types.is_date(field.type) else pa.int64())
            yield int(field.metadata[b"PARQUET:field_id"]), [comparable(value) for value in array.to_pylist()]


def read(table, file):
    source = table.io.new_input(file.file_path)
    same(file.file_size_in_bytes, len(source), f"the size of {file.file_path}")
    content = pq.ParquetFile(source.open()).read()
    same(file.record_count, len(content), f"the rows of {file.file_path}")
    return dict(columns(content.schema, content.columns))


def check_bounds(kind, lower, upper, values, what):
    values = [comparable(value) for value in values if value is not None and not is_nan(value)]
    if values and lower is not None:
        assert comparable(from_bytes(kind, lower)) <= min(values), f"{what}: {values} goes below {lower!r}"
    if values and upper is not None:
        assert comparable(from_bytes(kind, upper)) >= max(values), f"{what}: {values} goes above {upper!r}"


def check_file(schema, spec, file, content):
    for field, values in content.items():
        what = schema.find_column_name(field)
        same(file.value_counts[field], len(values), f"the values of {what}")
        same(file.null_value_counts[field], values.count(None), f"the nulls of {what}")
        if field in (file.nan_value_counts or {}):
            same(file.nan_value_counts[field], sum(map(is_nan, values)), f"the NaNs of {what}")
        if "." not in what and any(isinstance(value, int | str) for value in values):
            assert field in file.lower_bounds, f"{what} has no bounds"
        bounds = ((bounds or {}).get(field) for bounds in (file.lower_bounds, file.upper_bounds))
        check_bounds(schema.find_type(field), *bounds, values, what)
    for index, field in enumerate(spec.fields):
        transform = field.transform.transform(schema.find_type(field.source_id))
        for value in content.get(field.source_id, [None]):
            same(repr(comparable(file.partition[index])), repr(transform(value)), f"{field.name} of {value!r}")


def check_manifest(schema, spec, manifest, entries):
    for status, name in ((ManifestEntryStatus.ADDED, "added"), (ManifestEntryStatus.EXISTING, "existing")):
        counts = [entry.data_file.record_count for entry in entries if entry.status == status]
        said = getattr(manifest, f"{name}_files_count"), getattr(manifest, f"{name}_rows_count")
        same(said, (len(counts), sum(counts)), f"the {name} files and rows")
    same(manifest.min_sequence_number, min(entry.sequence_number for entry in entries), "the least sequence number")
    if manifest.partitions is None:
        return
    fields = spec.partition_type(schema).fields
    for index, (field, summary) in enumerate(zip(fields, manifest.partitions, strict=True)):
        values = [entry.data_file.partition[index] for entry in entries]
        same(summary.contains_null, None in values, f"whether {field.name} has a null")
        check_bounds(field.field_type, summary.lower_bound, summary.upper_bound, values, field.name)


def check(table):
    """Checks sizes, counts, bounds, partitions and totals. Returns each data file's columns, by its path."""
    snapshot, schema, contents, totals = table.current_snapshot(), table.schema(), {}, Counter()
    for manifest in snapshot.manifests(table.io):
        same(manifest.manifest_length, len(table.io.new_input(manifest.manifest_path)), "a manifest's size")
        spec, entries = table.specs()[manifest.partition_spec_id], manifest.fetch_manifest_entry(table.io)
        check_manifest(schema, spec, manifest, entries)
        for file in (entry.data_file for entry in entries):
            content = read(table, file)
            check_file(schema, spec, file, content)
            totals["total-files-size"] += file.file_size_in_bytes
            if file.content == DataFileContent.DATA:
                contents[file.file_path] = content
                totals.update({"total-data-files": 1, "total-records": file.record_count})
            else:
                totals.update({"total-delete-files": 1, "total-equality-deletes": file.record_count})
    same({name: int(snapshot.summary[name]) for name in totals}, dict(totals), "the snapshot's totals")
    return contents


def check_pruning(table):
    """A scan for any value of any column must keep each file that has it. Returns the fewest files that one kept."""
    contents, schema, holders = check(table), table.schema(), defaultdict(set)
    for path, content in contents.items():
        for field, values in content.items():
            for value in values:
                holders[schema.find_column_name(field), math.nan if is_nan(value) else value].add(path)
    fewest = len(contents)
    for (name, value), paths in holders.items():
        condition = IsNull(name) if value is None else IsNaN(name) if is_nan(value) else EqualTo(name, value)
        kept = {task.file.file_path for task in table.scan(condition).plan_files()}
        assert paths <= kept, f"a scan for {condition} misses {paths - kept}"
        fewest = min(fewest, len(kept))
    return fewest
