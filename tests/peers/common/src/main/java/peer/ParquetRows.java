package peer;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.apache.parquet.ParquetReadOptions;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.impl.ColumnReadStoreImpl;
import org.apache.parquet.column.page.PageReadStore;
import org.apache.parquet.conf.PlainParquetConfiguration;
import org.apache.parquet.example.DummyRecordConverter;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.io.DelegatingSeekableInputStream;
import org.apache.parquet.io.InputFile;
import org.apache.parquet.io.SeekableInputStream;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.apache.parquet.schema.Type;

/**
 * Flat Parquet rows as JSON. The file comes in one GET and is read from memory. Values go from
 * parquet-java's column readers to the generator, where AvroParquetReader would assemble records.
 */
final class ParquetRows implements Records {
  private final ParquetFileReader file;
  private final JsonRows json;
  private ColumnReader[] columns;
  private long rowsLeft;

  ParquetRows(InputStream bytes) throws IOException {
    // Hadoop's Configuration would parse its XML defaults for every object.
    var options = ParquetReadOptions.builder(new PlainParquetConfiguration()).build();
    file = ParquetFileReader.open(new InMemory(bytes.readAllBytes()), options);
    json = new JsonRows(file.getFileMetaData().getSchema().getFields().stream().map(Type::getName));
  }

  @Override
  public byte[] next() throws IOException {
    if (rowsLeft == 0 && !openRowGroup()) {
      return null;
    }
    rowsLeft--;
    for (int index = 0; index < columns.length; index++) {
      write(columns[index], json.field(index));
      columns[index].consume();
    }
    return json.take();
  }

  private boolean openRowGroup() throws IOException {
    PageReadStore pages = file.readNextRowGroup();
    if (pages == null) {
      file.close();
      return false;
    }
    var schema = file.getFileMetaData().getSchema();
    var converter = new DummyRecordConverter(schema).getRootConverter();
    var store = new ColumnReadStoreImpl(pages, converter, schema, file.getFileMetaData().getCreatedBy());
    columns = schema.getColumns().stream().map(store::getColumnReader).toArray(ColumnReader[]::new);
    rowsLeft = pages.getRowCount();
    return true;
  }

  private static void write(ColumnReader column, JsonGenerator out) throws IOException {
    var descriptor = column.getDescriptor();
    if (column.getCurrentDefinitionLevel() < descriptor.getMaxDefinitionLevel()) {
      out.writeNull();
    } else if (descriptor.getPrimitiveType().getPrimitiveTypeName() == PrimitiveTypeName.INT32) {
      out.writeNumber(column.getInteger());
    } else {
      ByteBuffer text = column.getBinary().toByteBuffer();
      out.writeUTF8String(text.array(), text.arrayOffset() + text.position(), text.remaining());
    }
  }

  private record InMemory(byte[] bytes) implements InputFile {
    @Override
    public long getLength() {
      return bytes.length;
    }

    @Override
    public SeekableInputStream newStream() {
      var stream = new ByteArrayInputStream(bytes);
      return new DelegatingSeekableInputStream(stream) {
        @Override
        public long getPos() {
          return bytes.length - stream.available();
        }

        @Override
        public void seek(long position) {
          stream.reset();
          stream.skip(position);
        }
      };
    }
  }
}
