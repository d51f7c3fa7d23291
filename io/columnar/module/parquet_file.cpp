#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/size_statistics.h>

#include "io/columnar/module/parquet_column.hpp"

namespace rabbet {
namespace {

void add_leaves(const parquet::arrow::SchemaField &field, std::vector<int> &leaves) {
    if (field.is_leaf())
        leaves.push_back(field.column_index);
    for (const auto &child : field.children)
        add_leaves(child, leaves);
}

class ParquetFile final : public rb_module_file {
  public:
    Status open(const std::shared_ptr<arrow::io::BufferReader> &bytes) override {
        file = bytes->buffer();
        checked.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties properties(/*use_threads=*/false);
        properties.set_pre_buffer(false);
        properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
        properties.set_binary_type(arrow::Type::LARGE_BINARY);
        parquet::arrow::FileReaderBuilder builder;
        ARROW_RETURN_NOT_OK(builder.Open(bytes, checked));
        ARROW_ASSIGN_OR_RAISE(reader, builder.memory_pool(pool())->properties(properties)->Build());
        metadata = reader->parquet_reader()->metadata();

        shape = {metadata->num_row_groups(), max_slice_rows};
        for (int group = 0; group < shape.groups; group++)
            shape.slice_rows =
                std::min(shape.slice_rows, rows_for_a_slice(group_rows(group), widest(group)));
        reader->set_batch_size(shape.slice_rows);
        ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
        arrow::FieldVector fields = schema->fields();
        for (size_t index = 0; index < fields.size(); index++) {
            const auto &field = reader->manifest().schema_fields[index];
            auto type = field.is_leaf() ? flat_type(*metadata->schema()->Column(field.column_index),
                                                    fields[index]->type())
                                        : nullptr;
            is_flat.push_back(type != nullptr);
            timestamps.push_back(type && type->Equals(int96_type()) ? RB_LOCAL_INT96
                                                                    : RB_NOT_INT96);
            if (type)
                fields[index] = fields[index]->WithType(type);
        }
        schema = arrow::schema(std::move(fields));
        return Status::OK();
    }

    int64_t group_rows(int64_t group) override {
        return metadata->RowGroup(static_cast<int>(group))->num_rows();
    }

    Result<Slices> slices(int64_t group, int field) override {
        std::vector<int> leaves;
        add_leaves(reader->manifest().schema_fields[field], leaves);
        if (is_flat[field])
            return flat_slices(
                {*reader->parquet_reader(), checked, file, static_cast<int>(group), leaves[0]},
                schema->field(field)->type(), shape.slice_rows);
        ARROW_ASSIGN_OR_RAISE(auto batches,
                              reader->GetRecordBatchReader({static_cast<int>(group)}, leaves));
        return slices_of(std::move(batches));
    }

  private:
    // The decoded size of a row group's largest column, as far as the footer tells.
    int64_t widest(int group) const {
        int64_t bytes = 0;
        auto columns = metadata->RowGroup(group);
        for (int index = 0; index < columns->num_columns(); index++) {
            auto column = columns->ColumnChunk(index);
            bytes = std::max(bytes, column->total_uncompressed_size());
            if (auto sizes = column->size_statistics())
                bytes = std::max(bytes, sizes->unencoded_byte_array_data_bytes.value_or(0));
        }
        return bytes;
    }

    std::shared_ptr<arrow::Buffer> file;
    parquet::ReaderProperties checked{pool()};
    std::vector<bool> is_flat; // by field
    std::unique_ptr<parquet::arrow::FileReader> reader;
    std::shared_ptr<parquet::FileMetaData> metadata;
};

} // namespace

std::unique_ptr<rb_module_file> new_parquet_file() { return std::make_unique<ParquetFile>(); }

} // namespace rabbet
