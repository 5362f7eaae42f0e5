// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/pages.h"

#include <endian.h>
#include <string.h>

#include "analyze/history/packing.h"

#define MAGIC "SQLite format 3"
/* Places in the header; of a number, that of its lowest byte. */
#define CHECK_BYTES_AT 20
#define LAST_ROOT_AT 55
#define CONTENT_BYTES (PAGE_BYTES - CHECK_BYTES)
/* The search for a bit takes half a millisecond, which a file of garbage is not worth. */
#define MOST_SEARCHES 256

static uint64_t checksum(const uint8_t *page, sqlite3_int64 offset)
{
	return htole64(packing__checksum(page, CONTENT_BYTES) + offset);
}

static bool is_whole(const uint8_t *page, sqlite3_int64 offset)
{
	return !memcmp(page + CONTENT_BYTES, &(uint64_t){ checksum(page, offset) }, CHECK_BYTES);
}

static bool mend(uint8_t *page, sqlite3_int64 offset)
{
	for (int bit = 0; bit < 8 * PAGE_BYTES; bit++) {
		page[bit / 8] ^= 1 << bit % 8;
		if (is_whole(page, offset))
			return true;
		page[bit / 8] ^= 1 << bit % 8;
	}
	return false;
}

/* The first page may be asked for with another size, if the one in its header is spoilt. */
static int read_page(sqlite3_file *file, void *page, int size, sqlite3_int64 offset)
{
	struct pages *pages = (struct pages *)file->pMethods;
	int ret = pages->plain->xRead(file, page, size, offset);

	if (ret || size < PAGE_BYTES || is_whole(page, offset))
		return ret;
	if (pages->failed >= MOST_SEARCHES || !mend(page, offset)) {
		pages->failed++;
		/* The schema is in the first page, and in those that follow the roots. */
		if (offset < pages->blank_size &&
		    (!offset || offset / PAGE_BYTES >= pages->blank[LAST_ROOT_AT]))
			memcpy(page, pages->blank + offset, PAGE_BYTES);
		return pages->lenient ? SQLITE_OK : SQLITE_IOERR_DATA;
	}
	pages->mended++;
	/* It fails for a reader, which is as well. */
	pages->plain->xWrite(file, page, PAGE_BYTES, offset);
	return SQLITE_OK;
}

static int write_page(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
	const struct pages *pages = (const struct pages *)file->pMethods;
	uint8_t page[PAGE_BYTES];

	if (size != PAGE_BYTES)
		return SQLITE_IOERR_WRITE;
	memcpy(mempcpy(page, data, CONTENT_BYTES), &(uint64_t){ checksum(data, offset) },
	       CHECK_BYTES);
	return pages->plain->xWrite(file, page, size, offset);
}

void pages__guard(struct pages *pages, sqlite3 *sqlite)
{
	sqlite3_file *file = NULL;
	uint8_t header[CHECK_BYTES_AT + 1] = { 0 };

	sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_FILE_POINTER, &file);
	if (!file || !file->pMethods)
		return;
	file->pMethods->xRead(file, header, sizeof(header), 0);
	pages->checked = header[CHECK_BYTES_AT] || memcmp(header, MAGIC, sizeof(MAGIC)) != 0;
	if (!pages->checked)
		return;
	pages->plain = file->pMethods;
	pages->methods = *file->pMethods;
	pages->methods.xRead = read_page;
	pages->methods.xWrite = write_page;
	/* Version 3 may map the file, and so read past us. */
	pages->methods.iVersion = 2;
	file->pMethods = &pages->methods;
}
