// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/write/writer.h"

#include "base/io.h"
#include "perfdata/record.h"
#include "perfdata/write/layout.h"
#include "perfdata/write/packer.h"

struct writer {
	int fd;
	struct writer_options options;
	struct packer *packer;
	struct buf unpacked; /* records that wait for the packer */
	struct buf out;
	struct checksum written;
	uint64_t data_offset, raw_size;
};

void writer__free(struct writer *writer)
{
	if (!writer)
		return;
	packer__free(writer->packer);
	buf__release(&writer->unpacked);
	buf__release(&writer->out);
	free(writer);
}

/* A copy of the header without what was true only of the file that it came from. */
static struct header *own_header(const struct writer *writer, const struct header *header)
{
	CLEANUP(header__free) struct header *copy = header__clone(header);

	if (!copy)
		return NULL;
	header__drop_feature(copy, FEATURE_AUXTRACE);
	header__drop_feature(copy, FEATURE_DIR_FORMAT);
	header__drop_feature(copy, FEATURE_COMPRESSED);
	if (writer->packer && header__set_compression(copy, writer->options.level, writer->raw_size,
						      writer->written.size - writer->data_offset))
		return NULL;
	return TAKE_PTR(copy);
}

static int write_out(struct writer *writer, struct error *err)
{
	int ret = writer->out.failed ? -ENOMEM :
				       io__write(writer->fd, writer->out.data, writer->out.size);

	if (ret) {
		/* Part of it may be out, so nothing more may follow. */
		writer->out.failed = true;
		return error__errno(err, -ret, "cannot write the records");
	}
	checksum__add(&writer->written, writer->out.data, writer->out.size);
	writer->out.size = 0;
	return 0;
}

static int pack(struct writer *writer, bool last, struct error *err)
{
	size_t size = TAKE(writer->unpacked.size, 0);

	if (writer->unpacked.failed)
		return error__oom(err);
	if (!writer->packer)
		return 0;
	return packer__pack(writer->packer, writer->unpacked.data, size, last, &writer->out, err);
}

int writer__open(int fd, const struct header *header, struct writer_options options,
		 struct writer **out, struct error *err)
{
	CLEANUP(writer__free) struct writer *writer = calloc(1, sizeof(*writer));
	CLEANUP(header__free) struct header *own = NULL;
	int ret;

	if (!writer || (options.level && !(writer->packer = packer__new(options.level))))
		return error__oom(err);
	writer->fd = fd;
	writer->options = options;
	checksum__begin(&writer->written);
	own = own_header(writer, header);
	if (!own)
		return error__oom(err);

	ret = layout__preamble(own, &writer->out, err);
	/* A file can do without a preamble, but needs room for its header. */
	if (!options.pipe && (ret == -E2BIG || writer->out.size < sizeof(struct file_header))) {
		writer->out.size = ret = 0;
		buf__add_zeros(&writer->out, sizeof(struct file_header));
	}
	writer->data_offset = writer->out.size;
	if (!ret)
		ret = write_out(writer, err);
	if (!ret)
		*out = TAKE_PTR(writer);
	return ret;
}

int writer__add_payload(struct writer *writer, const void *data, size_t size, struct error *err)
{
	int ret = writer->unpacked.size ? pack(writer, false, err) : 0;

	if (ret)
		return ret;
	buf__add(&writer->out, data, size);
	writer->raw_size += size;
	return writer->out.size >= PACKER_MAX_INPUT ? write_out(writer, err) : 0;
}

int writer__add(struct writer *writer, const void *record, struct error *err)
{
	struct perf_event_header head;
	int ret = 0;

	memcpy(&head, record, sizeof(head));
	/* perf compresses only the kernel's records, and expects no others among them. */
	if (!writer->packer || head.type >= RECORD_FIRST_TOOL)
		return writer__add_payload(writer, record, head.size, err);
	if (writer->unpacked.size + head.size > PACKER_MAX_INPUT)
		ret = pack(writer, false, err) ?: write_out(writer, err);
	buf__add(&writer->unpacked, record, head.size);
	writer->raw_size += head.size;
	return ret;
}

int writer__finish(struct writer *writer, const struct header *header, struct error *err)
{
	CLEANUP(header__free) struct header *own = NULL;
	/* A frame that is already flushed stays open, as perf's do: to end it would add a record.
	 */
	int ret = pack(writer, writer->unpacked.size, err) ?: write_out(writer, err);

	if (ret || writer->options.pipe)
		return ret;
	own = own_header(writer, header);
	if (!own)
		return error__oom(err);
	return layout__seal(writer->fd, own, writer->data_offset, &writer->written, err);
}
