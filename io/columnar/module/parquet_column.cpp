#include "io/columnar/module/parquet_column.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include <arrow/array/util.h>
#include <arrow/util/bit_util.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>

extern "C" {
#include "io/columnar/snappy.h"
}

namespace rabbet {
namespace {

using parquet::ByteArray;
using Bytes = std::shared_ptr<arrow::ResizableBuffer>;

constexpr int64_t block_rows = 1024;
constexpr int64_t stride = 32;

Bytes allocate(int64_t size) {
    PARQUET_ASSIGN_OR_THROW(Bytes bytes, arrow::AllocateResizableBuffer(size, pool()));
    return bytes;
}

// Expands the pages of a reader that takes them for uncompressed. Each lasts until the next.
class SnappyPages final : public parquet::PageReader {
  public:
    SnappyPages(std::unique_ptr<parquet::PageReader> packed_pages, Bytes room)
        : pages(std::move(packed_pages)), plain(std::move(room)) {}

    std::shared_ptr<parquet::Page> NextPage() override {
        auto page = pages->NextPage();
        if (!page)
            return page;
        if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
            auto &old = static_cast<parquet::DictionaryPage &>(*page);
            return std::make_shared<parquet::DictionaryPage>(expand(old, 0), old.num_values(),
                                                             old.encoding());
        }
        if (page->type() == parquet::PageType::DATA_PAGE) {
            auto &old = static_cast<parquet::DataPageV1 &>(*page);
            return std::make_shared<parquet::DataPageV1>(
                expand_data(old, 0), old.num_values(), old.encoding(),
                old.definition_level_encoding(), old.repetition_level_encoding(),
                old.uncompressed_size());
        }
        auto &old = static_cast<parquet::DataPageV2 &>(*page);
        if (!old.is_compressed())
            return page;
        int32_t definitions = old.definition_levels_byte_length();
        int32_t repetitions = old.repetition_levels_byte_length();
        return std::make_shared<parquet::DataPageV2>(
            expand_data(old, int64_t{definitions} + repetitions), old.num_values(), old.num_nulls(),
            old.num_rows(), old.encoding(), definitions, repetitions, old.uncompressed_size());
    }

    void set_max_page_header_size(uint32_t size) override { pages->set_max_page_header_size(size); }

  private:
    static void require(bool sound) {
        if (!sound)
            throw parquet::ParquetException("a page's Snappy data is corrupt");
    }

    // The first `kept` bytes are not compressed, and nothing may follow them.
    std::shared_ptr<arrow::Buffer> expand(const parquet::Page &page, int64_t kept) {
        require(kept >= 0 && kept <= page.size());
        if (kept == page.size())
            return page.buffer();
        const char *packed = reinterpret_cast<const char *>(page.data()) + kept;
        auto packed_size = static_cast<size_t>(page.size() - kept);
        size_t size = 0;
        require(rb_snappy_size(packed, packed_size, &size) && size <= INT32_MAX - kept + 0ULL);
        int64_t whole = kept + static_cast<int64_t>(size);
        PARQUET_THROW_NOT_OK(plain->Resize(whole + stride, /*shrink_to_fit=*/false));
        std::memcpy(plain->mutable_data(), page.data(), kept);
        require(rb_snappy_expand(packed, packed_size, plain->mutable_data_as<char>() + kept, size));
        return arrow::Buffer::Wrap(plain->data(), whole);
    }

    std::shared_ptr<arrow::Buffer> expand_data(const parquet::DataPage &page, int64_t kept) {
        auto bytes = expand(page, kept);
        require(bytes->size() == page.uncompressed_size());
        return bytes;
    }

    std::unique_ptr<parquet::PageReader> pages;
    Bytes plain;
};

Result<std::unique_ptr<parquet::PageReader>> open_pages(const FlatChunk &chunk, const Bytes &room) {
    using Version = parquet::ApplicationVersion;
    const parquet::FileMetaData &file = *chunk.reader.metadata();
    auto group = file.RowGroup(chunk.group);
    auto facts = group->ColumnChunk(chunk.column);
    // The library makes up for the faults of some early writers.
    if (facts->compression() != parquet::Compression::SNAPPY || facts->crypto_metadata() ||
        file.writer_version().VersionLt(Version::PARQUET_816_FIXED_VERSION()) ||
        file.writer_version().VersionLt(Version::PARQUET_CPP_10353_FIXED_VERSION()))
        return chunk.reader.RowGroup(chunk.group)->GetColumnPageReader(chunk.column);
    int64_t start = facts->data_page_offset();
    if (facts->has_dictionary_page() && facts->dictionary_page_offset() > 0)
        start = std::min(start, facts->dictionary_page_offset());
    ARROW_ASSIGN_OR_RAISE(
        auto bytes, arrow::SliceBufferSafe(chunk.file, start, facts->total_compressed_size()));
    return std::make_unique<SnappyPages>(
        parquet::PageReader::Open(std::make_shared<arrow::io::BufferReader>(bytes),
                                  facts->num_values(), parquet::Compression::UNCOMPRESSED,
                                  chunk.properties, *file.schema()->Column(chunk.column)),
        room);
}

template <typename Physical> class Column {
  public:
    using Value = typename Physical::c_type;

    Column(std::shared_ptr<parquet::ColumnReader> values, Bytes room,
           std::shared_ptr<arrow::DataType> as, int64_t group_rows, int64_t rows_at_a_time)
        : reader(std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(std::move(values))),
          page(std::move(room)), type(std::move(as)), rows_left(group_rows),
          slice_rows(rows_at_a_time) {}

    Slice operator()() {
        int64_t rows = std::min(slice_rows, rows_left);
        rows_left -= rows;
        nulls = 0;
        ARROW_ASSIGN_OR_RAISE(validity, arrow::AllocateBitmap(rows, pool()));
        std::memset(validity->mutable_data(), 0xFF, validity->size());
        arrow::BufferVector buffers;
        if constexpr (std::is_same_v<Value, ByteArray>)
            buffers = read_texts(rows);
        else
            buffers = read_fixed(rows);
        return arrow::MakeArray(arrow::ArrayData::Make(type, rows, std::move(buffers), nulls));
    }

  private:
    // Reads up to `most` rows of one page, which are the slice's from `first` on.
    int64_t read_block(int64_t first, int64_t most, Value *out) {
        int16_t levels[block_rows];
        int64_t count = 0;
        int64_t rows = reader->ReadBatch(std::min(most, block_rows), levels, nullptr, out, &count);
        bool optional = reader->descr()->max_definition_level() > 0;
        if (rows <= 0 ||
            (count != rows && (!optional || count != std::count(levels, levels + rows, 1))))
            throw parquet::ParquetException("rows are missing");
        nulls += rows - count;
        uint8_t *bits = validity->mutable_data();
        for (int64_t row = rows - 1; row >= count; row--) {
            bool valid = levels[row] == 1;
            count -= valid;
            out[row] = Value{};
            std::swap(out[row], out[valid ? count : row]);
            bits[(first + row) / 8] ^= static_cast<uint8_t>(!valid << (first + row) % 8);
        }
        return rows;
    }

    arrow::BufferVector read_fixed(int64_t rows) {
        Bytes values = allocate(rows * int64_t{sizeof(Value)});
        for (int64_t row = 0; row < rows;)
            row += read_block(row, rows - row, values->mutable_data_as<Value>() + row);
        return {validity, values};
    }

    // What lies in an expanded page has a stride after it, and is copied without a call.
    int64_t *append(const ByteArray *texts, int64_t count, uint8_t *bytes, int64_t *offset) const {
        auto page_start = reinterpret_cast<uintptr_t>(page->data());
        auto page_size = static_cast<uintptr_t>(page->size());
        int64_t end = *offset;
        for (const ByteArray &text : std::span(texts, count)) {
            const auto [size, from] = text;
            if (size <= stride && reinterpret_cast<uintptr_t>(from) - page_start < page_size)
                std::memcpy(bytes + end, from, stride);
            else if (size)
                std::memcpy(bytes + end, from, size);
            *++offset = end += size;
        }
        return offset;
    }

    arrow::BufferVector read_texts(int64_t rows) {
        Bytes offsets = allocate((rows + 1) * int64_t{sizeof(int64_t)});
        Bytes bytes = allocate(last_text_bytes + last_text_bytes / 8);
        auto *offset = offsets->mutable_data_as<int64_t>();
        *offset = 0;
        ByteArray texts[block_rows];
        for (int64_t row = 0, count = 0; row < rows; row += count) {
            count = read_block(row, rows - row, texts);
            int64_t needed = *offset + stride;
            for (const ByteArray &text : std::span(texts, count))
                needed += text.len;
            if (needed > bytes->size())
                PARQUET_THROW_NOT_OK(bytes->Resize(needed + needed / 2));
            offset = append(texts, count, bytes->mutable_data(), offset);
        }
        last_text_bytes = *offset;
        return {validity, offsets, bytes};
    }

    std::shared_ptr<parquet::TypedColumnReader<Physical>> reader;
    Bytes page;
    std::shared_ptr<arrow::DataType> type;
    int64_t rows_left;
    int64_t slice_rows;
    int64_t last_text_bytes = 0;
    std::shared_ptr<arrow::Buffer> validity;
    int64_t nulls = 0;
};

} // namespace

std::shared_ptr<arrow::DataType> flat_type(const parquet::ColumnDescriptor &column,
                                           const std::shared_ptr<arrow::DataType> &usual) {
    using Stored = parquet::Type;
    arrow::Type::type id = usual->id();
    Stored::type stored = column.physical_type();
    if (column.max_repetition_level() > 0 || column.max_definition_level() > 1)
        return nullptr;
    // The library would turn these into one unit for the whole file, losing range or precision.
    if (stored == Stored::INT96)
        return id == arrow::Type::TIMESTAMP ? int96_type() : nullptr;
    if (stored == Stored::BYTE_ARRAY) {
        if (arrow::is_string(id) || id == arrow::Type::STRING_VIEW)
            return arrow::large_utf8();
        return arrow::is_binary(id) || id == arrow::Type::BINARY_VIEW ? arrow::large_binary()
                                                                      : nullptr;
    }
    if (stored == Stored::BOOLEAN || stored == Stored::FIXED_LEN_BYTE_ARRAY)
        return nullptr;
    int width = parquet::GetTypeByteSize(stored);
    if (arrow::is_decimal(id)) {
        const auto &decimal = static_cast<const arrow::DecimalType &>(*usual);
        return arrow::DecimalType::Make(width == 4 ? arrow::Type::DECIMAL32
                                                   : arrow::Type::DECIMAL64,
                                        decimal.precision(), decimal.scale())
            .ValueOr(nullptr);
    }
    bool as_stored =
        arrow::is_primitive(id) && id != arrow::Type::DATE64 && usual->byte_width() == width;
    return as_stored ? usual : nullptr;
}

Result<Slices> flat_slices(const FlatChunk &chunk, const std::shared_ptr<arrow::DataType> &type,
                           int64_t slice_rows) {
    Bytes room = allocate(0);
    ARROW_ASSIGN_OR_RAISE(auto pages, open_pages(chunk, room));
    const parquet::FileMetaData &file = *chunk.reader.metadata();
    auto values =
        parquet::ColumnReader::Make(file.schema()->Column(chunk.column), std::move(pages), pool());
    auto slices = [&]<typename Physical>(Physical) -> Slices {
        return Column<Physical>(values, room, type, file.RowGroup(chunk.group)->num_rows(),
                                slice_rows);
    };
    switch (values->type()) {
    case parquet::Type::INT32:
        return slices(parquet::Int32Type{});
    case parquet::Type::INT64:
        return slices(parquet::Int64Type{});
    case parquet::Type::INT96:
        return slices(parquet::Int96Type{});
    case parquet::Type::FLOAT:
        return slices(parquet::FloatType{});
    case parquet::Type::DOUBLE:
        return slices(parquet::DoubleType{});
    default:
        return slices(parquet::ByteArrayType{});
    }
}

} // namespace rabbet
