// Row groups are made on any thread. Pages hold no file offsets, so they can be moved, and the
// footer is built at the end. Columns that come without pages pass through a small file of their
// own.
#include <map>
#include <mutex>
#include <span>

#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include "io/columnar/module/module.hpp"

using arrow::Result;
using arrow::Status;

// What the footer says of a column chunk. Offsets count from the start of its row group.
struct ChunkFacts {
    int64_t start = 0;
    int64_t data_start = 0;
    int64_t packed_size = 0;
    int64_t plain_size = 0;
    int64_t values = 0;
    std::map<parquet::Encoding::type, int32_t> dictionary_pages;
    std::map<parquet::Encoding::type, int32_t> data_pages;
    std::optional<parquet::EncodedStatistics> statistics;
};

struct rb_module_group {
    std::shared_ptr<arrow::Buffer> bytes;
    int64_t rows = 0;
    std::vector<ChunkFacts> chunks;
};

struct rb_module_encoder {
    std::shared_ptr<arrow::Schema> schema;
    std::shared_ptr<parquet::FileMetaData> empty; // gives the footer its schema
    std::mutex placing;
    std::map<int64_t, rb_module_group> groups; // by offset, and without their bytes
    std::shared_ptr<arrow::Buffer> footer;
};

namespace {

using Sink = std::shared_ptr<arrow::io::BufferOutputStream>;

constexpr int64_t rows_at_a_time = 4096;
constexpr int64_t page_rows = 16384;
constexpr int64_t page_header_bytes = 64;

std::shared_ptr<parquet::WriterProperties> properties(bool dictionary) {
    parquet::WriterProperties::Builder builder;
    builder.memory_pool(rabbet::pool())
        ->compression(parquet::Compression::SNAPPY)
        ->enable_store_decimal_as_integer()
        ->write_batch_size(rows_at_a_time)
        ->max_rows_per_page(page_rows)
        ->disable_write_page_index()
        ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
    return (dictionary ? builder.enable_dictionary() : builder.disable_dictionary())->build();
}

struct SmallFile {
    std::shared_ptr<arrow::Buffer> bytes;
    std::shared_ptr<parquet::FileMetaData> metadata;
};

Result<SmallFile> write_file(const arrow::Schema &schema, const arrow::Table *rows,
                             bool dictionary) {
    parquet::ArrowWriterProperties::Builder extras;
    if (!rows)
        extras.store_schema();
    ARROW_ASSIGN_OR_RAISE(auto sink, arrow::io::BufferOutputStream::Create(0, rabbet::pool()));
    ARROW_ASSIGN_OR_RAISE(auto writer,
                          parquet::arrow::FileWriter::Open(schema, rabbet::pool(), sink,
                                                           properties(dictionary), extras.build()));
    if (rows)
        ARROW_RETURN_NOT_OK(writer->WriteTable(*rows));
    ARROW_RETURN_NOT_OK(writer->Close());
    ARROW_ASSIGN_OR_RAISE(auto bytes, sink->Finish());
    return SmallFile{bytes, writer->metadata()};
}

// A field has a chunk for each of its leaves.
Status add_field(const arrow::Table &field, bool dictionary, const Sink &sink,
                 rb_module_group &group) {
    ARROW_ASSIGN_OR_RAISE(auto file, write_file(*field.schema(), &field, dictionary));
    auto leaves = file.metadata->RowGroup(0);
    for (int index = 0; index < leaves->num_columns(); index++) {
        auto leaf = leaves->ColumnChunk(index);
        int64_t start =
            leaf->has_dictionary_page() ? leaf->dictionary_page_offset() : leaf->data_page_offset();
        ChunkFacts &facts = group.chunks.emplace_back();
        ARROW_ASSIGN_OR_RAISE(facts.start, sink->Tell());
        facts.data_start = facts.start + leaf->data_page_offset() - start;
        facts.packed_size = leaf->total_compressed_size();
        facts.plain_size = leaf->total_uncompressed_size();
        facts.values = leaf->num_values();
        for (const auto &pages : leaf->encoding_stats())
            (pages.page_type == parquet::PageType::DICTIONARY_PAGE
                 ? facts.dictionary_pages
                 : facts.data_pages)[pages.encoding] = pages.count;
        if (auto statistics = leaf->encoded_statistics())
            facts.statistics = *statistics;
        ARROW_RETURN_NOT_OK(sink->Write(file.bytes->data() + start, facts.packed_size));
    }
    return Status::OK();
}

std::string_view view_of(rb_module_bytes bytes) {
    return {static_cast<const char *>(bytes.data), bytes.size};
}

parquet::EncodedStatistics statistics_of(const rb_module_chunk &chunk,
                                         const parquet::ColumnDescriptor &column) {
    parquet::EncodedStatistics statistics;
    statistics.set_null_count(chunk.nulls);
    statistics.set_is_signed(column.sort_order() == parquet::SortOrder::SIGNED);
    if (chunk.range[0].data) {
        statistics.set_min(std::string(view_of(chunk.range[0])));
        statistics.set_max(std::string(view_of(chunk.range[1])));
        statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    }
    statistics.ApplyStatSizeLimits(parquet::DEFAULT_MAX_STATISTICS_SIZE);
    return statistics;
}

Status add_pages(const rb_module_chunk &chunk, const parquet::ColumnDescriptor &column,
                 const Sink &sink, ChunkFacts &facts) {
    using parquet::Encoding;
    static constexpr Encoding::type encodings[] = {Encoding::PLAIN, Encoding::RLE_DICTIONARY,
                                                   Encoding::DELTA_BINARY_PACKED};
    auto writer = parquet::PageWriter::Open(sink, parquet::Compression::SNAPPY, nullptr, -1, -1,
                                            rabbet::pool());
    ARROW_ASSIGN_OR_RAISE(facts.start, sink->Tell());
    if (chunk.has_dictionary) {
        auto plain = std::make_shared<arrow::Buffer>(view_of(chunk.dictionary));
        facts.plain_size +=
            writer->WriteDictionaryPage({plain, chunk.dictionary_count, Encoding::PLAIN});
        facts.dictionary_pages[Encoding::PLAIN]++;
    }
    ARROW_ASSIGN_OR_RAISE(facts.data_start, sink->Tell());
    for (const rb_module_page &page : std::span(chunk.pages, chunk.page_count)) {
        facts.plain_size += writer->WriteDataPage(parquet::DataPageV1(
            std::make_shared<arrow::Buffer>(view_of(page.packed)), page.rows,
            encodings[page.encoding], Encoding::RLE, Encoding::RLE, page.plain_size));
        facts.data_pages[encodings[page.encoding]]++;
        facts.values += page.rows;
    }
    ARROW_ASSIGN_OR_RAISE(int64_t end, sink->Tell());
    facts.packed_size = end - facts.start;
    facts.statistics = statistics_of(chunk, column);
    return Status::OK();
}

int64_t likely_size(std::span<const rb_module_chunk> chunks) {
    int64_t size = 0;
    for (const rb_module_chunk &chunk : chunks) {
        size += static_cast<int64_t>(chunk.dictionary.size) + page_header_bytes;
        for (const rb_module_page &page : std::span(chunk.pages, chunk.page_count))
            size += static_cast<int64_t>(page.packed.size) + page_header_bytes;
    }
    return size;
}

void describe(const ChunkFacts &facts, int64_t offset,
              parquet::ColumnChunkMetaDataBuilder &column) {
    if (facts.statistics)
        column.SetStatistics(*facts.statistics);
    bool dictionary = !facts.dictionary_pages.empty();
    column.Finish(facts.values, dictionary ? offset + facts.start : 0, /*index_page_offset=*/-1,
                  offset + facts.data_start, facts.packed_size, facts.plain_size, dictionary,
                  dictionary && facts.data_pages.contains(parquet::Encoding::PLAIN),
                  facts.dictionary_pages, facts.data_pages);
}

bool open_encoder(ArrowSchema *schema, rb_module_encoder **out, rb_module_error *error) {
    return rabbet::guarded(error, [&] {
        auto encoder = std::make_unique<rb_module_encoder>();
        ARROW_ASSIGN_OR_RAISE(encoder->schema, arrow::ImportSchema(schema));
        ARROW_ASSIGN_OR_RAISE(auto empty, write_file(*encoder->schema, nullptr, true));
        encoder->empty = empty.metadata;
        *out = encoder.release();
        return Status::OK();
    });
}

bool encode(rb_module_encoder *encoder, ArrowArray *arrays, int count,
            const rb_module_chunk *chunks, rb_module_group **out, rb_module_bytes *bytes,
            rb_module_error *error) {
    return rabbet::guarded(error, [&] {
        arrow::RecordBatchVector batches(count);
        for (int index = 0; index < count; index++) {
            ARROW_ASSIGN_OR_RAISE(batches[index],
                                  arrow::ImportRecordBatch(&arrays[index], encoder->schema));
        }
        ARROW_ASSIGN_OR_RAISE(auto table,
                              arrow::Table::FromRecordBatches(encoder->schema, batches));
        int fields = table->num_columns();
        ARROW_ASSIGN_OR_RAISE(
            auto sink, arrow::io::BufferOutputStream::Create(likely_size(std::span(chunks, fields)),
                                                             rabbet::pool()));
        rb_module_group group = {nullptr, table->num_rows(), {}};
        for (int field = 0; field < fields; field++) {
            if (chunks[field].page_count) {
                auto *leaf =
                    encoder->empty->schema()->Column(static_cast<int>(group.chunks.size()));
                ARROW_RETURN_NOT_OK(
                    add_pages(chunks[field], *leaf, sink, group.chunks.emplace_back()));
            } else {
                ARROW_ASSIGN_OR_RAISE(auto alone, table->SelectColumns({field}));
                ARROW_RETURN_NOT_OK(add_field(*alone, chunks[field].has_dictionary, sink, group));
            }
        }
        ARROW_ASSIGN_OR_RAISE(group.bytes, sink->Finish());
        *bytes = {group.bytes->data(), static_cast<size_t>(group.bytes->size())};
        *out = new rb_module_group(std::move(group));
        return Status::OK();
    });
}

bool place(rb_module_encoder *encoder, const rb_module_group *group, int64_t offset,
           rb_module_error *error) {
    return rabbet::guarded(error, [&] {
        std::lock_guard<std::mutex> held(encoder->placing);
        encoder->groups[offset] = {nullptr, group->rows, group->chunks};
        return Status::OK();
    });
}

bool finish(rb_module_encoder *encoder, rb_module_bytes *footer, rb_module_error *error) {
    return rabbet::guarded(error, [&] {
        const parquet::FileMetaData &empty = *encoder->empty;
        auto builder = parquet::FileMetaDataBuilder::Make(empty.schema(), properties(true));
        for (const auto &[offset, group] : encoder->groups) {
            parquet::RowGroupMetaDataBuilder *described = builder->AppendRowGroup();
            described->set_num_rows(group.rows);
            int64_t plain_size = 0;
            for (const ChunkFacts &chunk : group.chunks) {
                describe(chunk, offset, *described->NextColumnChunk());
                plain_size += chunk.plain_size;
            }
            described->Finish(plain_size);
        }
        ARROW_ASSIGN_OR_RAISE(auto sink, arrow::io::BufferOutputStream::Create(0, rabbet::pool()));
        ARROW_RETURN_NOT_OK(parquet::arrow::WriteFileMetaData(
            *builder->Finish(empty.key_value_metadata()), sink.get()));
        ARROW_ASSIGN_OR_RAISE(encoder->footer, sink->Finish());
        *footer = {encoder->footer->data(), static_cast<size_t>(encoder->footer->size())};
        return Status::OK();
    });
}

} // namespace

void rabbet::add_writing(rb_module &module) noexcept {
    module.open_encoder = open_encoder;
    module.encode = encode;
    module.place = place;
    module.close_group = destroy<rb_module_group>;
    module.finish = finish;
    module.close_encoder = destroy<rb_module_encoder>;
}
