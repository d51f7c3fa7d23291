// The common flat columns of a Parquet file. The library parses page headers and decodes values,
// but they go straight into a slice, and Snappy is rabbet's own.
#pragma once

#include <parquet/file_reader.h>

#include "io/columnar/module/file.hpp"

namespace rabbet {

// What a flat column of the library's type `usual` is read as here; null if it cannot be.
std::shared_ptr<arrow::DataType> flat_type(const parquet::ColumnDescriptor &column,
                                           const std::shared_ptr<arrow::DataType> &usual);

struct FlatChunk {
    parquet::ParquetFileReader &reader;
    const parquet::ReaderProperties &properties;
    std::shared_ptr<arrow::Buffer> file;
    int group;
    int column;
};

Result<Slices> flat_slices(const FlatChunk &chunk, const std::shared_ptr<arrow::DataType> &type,
                           int64_t slice_rows);

} // namespace rabbet
