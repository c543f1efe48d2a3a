/* Cameras store pixels as the sensor lay, and note in a TIFF directory inside the file which way is up. */
#include "cli/picture.h"
#include <string.h>

enum { APP1 = 0xE1, START_OF_SCAN = 0xDA, ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, ENTRY_VALUE_AT = 8 };
enum { FIRST_CHUNK_AT = 8, CHUNK_DATA_AT = 8, CHUNK_FRAME_BYTES = 12 };

typedef struct span {
    const uint8_t *bytes;
    size_t size;
    bool big_endian;
} span;

/* 0 beyond the end. */
static size_t number_at(span data, size_t offset, size_t length) {
    size_t value = 0;
    for (size_t i = 0; i < length && offset + length <= data.size; i++)
        value = value << 8 | data.bytes[offset + (data.big_endian ? i : length - 1 - i)];
    return value;
}

static int tiff_orientation(span tiff) {
    tiff.big_endian = number_at(tiff, 0, 1) == 'M';
    size_t directory = number_at(tiff, 4, 4);
    for (size_t i = 0; i < number_at(tiff, directory, 2); i++) {
        size_t entry = directory + 2 + i * ENTRY_BYTES, value = number_at(tiff, entry + ENTRY_VALUE_AT, 2);
        if (number_at(tiff, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return (int)value;
    }
    return 1;
}

static int jpeg_orientation(span file) {
    static const char exif[] = "Exif\0";
    /* A segment is 0xFF, its kind, and a length that counts itself. */
    for (size_t at = 2; number_at(file, at, 1) == 0xFF; at += 2 + number_at(file, at + 2, 2)) {
        size_t kind = number_at(file, at + 1, 1), tiff = at + 4 + sizeof exif;
        if (kind == START_OF_SCAN || tiff > file.size)
            break;
        if (kind == APP1 && memcmp(file.bytes + at + 4, exif, sizeof exif) == 0)
            return tiff_orientation((span){file.bytes + tiff, file.size - tiff});
    }
    return 1;
}

/* A chunk is a length, a name, the data and a checksum. */
static int png_orientation(span file) {
    for (size_t at = FIRST_CHUNK_AT; at + CHUNK_DATA_AT <= file.size; at += CHUNK_FRAME_BYTES + number_at(file, at, 4))
        if (memcmp(file.bytes + at + 4, "eXIf", 4) == 0)
            return tiff_orientation((span){file.bytes + at + CHUNK_DATA_AT, file.size - at - CHUNK_DATA_AT});
    return 1;
}

int wf_picture_orientation(const uint8_t *bytes, size_t size) {
    span file = {bytes, size, true};
    return number_at(file, 0, 1) == 0xFF ? jpeg_orientation(file) : png_orientation(file);
}
