/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libperfrecd reads and writes perf.data. Link with `pkg-config --cflags --libs libperfrecd`.
 *
 * A function that returns an int gives a negative errno on failure, and perfrecd__last_error()
 * then says why. A handle belongs to one thread at a time.
 */
#ifndef PERFRECD_PERFDATA_H
#define PERFRECD_PERFDATA_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct perfrecd_reader;
struct perfrecd_record;
struct perfrecd_writer;

/* The last failure in this thread, in words. It may quote bytes from the file. */
const char *perfrecd__last_error(void);

enum perfrecd_read_flag {
	PERFRECD_TIME_ORDER = 1 << 0,  /* instead of file order */
	PERFRECD_HEADER_ONLY = 1 << 1, /* do not wait for what follows a pipe's features */
};

/* path is a file, a directory from `perf record --threads`, or "-" for stdin. */
int perfrecd_reader__open(const char *path, unsigned int flags, struct perfrecd_reader **reader);
/* A whole regular file, or a stream from where it stands. The descriptor stays the caller's. */
int perfrecd_reader__open_fd(int fd, unsigned int flags, struct perfrecd_reader **reader);
void perfrecd_reader__free(struct perfrecd_reader *reader);

/* Gives 1 and the next record, or 0 at the end. */
int perfrecd_reader__next(struct perfrecd_reader *reader, const struct perfrecd_record **record);
/* Gives the size of the next part of what follows an AUXTRACE record, or 0 after the last. */
int perfrecd_reader__payload(struct perfrecd_reader *reader, const void **data);
/* The first damage that reading went on after, such as a torn tail, or NULL. */
const char *perfrecd_reader__damage(const struct perfrecd_reader *reader);

/*
 * Pointers from a reader or its record last until the next record or payload is read. Where there
 * is no such event or feature, these give NULL.
 */
int perfrecd_reader__nr_events(const struct perfrecd_reader *reader);
const char *perfrecd_reader__event_name(const struct perfrecd_reader *reader, int event);
/* Fills size bytes of attr, with zeros past what the file holds, and sets attr->size. */
int perfrecd_reader__event_attr(const struct perfrecd_reader *reader, int event,
				struct perf_event_attr *attr, size_t size);
/* The index of the leader of the event's group; its own if it is in none. */
int perfrecd_reader__event_leader(const struct perfrecd_reader *reader, int event);
/* The section of a feature, by perf's number for it, in this host's byte order. */
int perfrecd_reader__feature(struct perfrecd_reader *reader, unsigned int feature,
			     const void **data, size_t *size);

/* The record as it is stored, in this host's byte order. It may be unaligned. */
const void *perfrecd_record__data(const struct perfrecd_record *record, size_t *size);
uint32_t perfrecd_record__type(const struct perfrecd_record *record);
/* The index of its event, or -1. */
int perfrecd_record__event(const struct perfrecd_record *record);
/*
 * A one-number field of a sample, or of another record's sample_id, by its PERF_SAMPLE_* bit.
 * For PERF_SAMPLE_TID the pid is the high half and the tid the low. -ENOENT if it has none.
 */
int perfrecd_record__field(const struct perfrecd_record *record, uint64_t field, uint64_t *value);
/* Copies at most max entries of a sample's call chain, and gives how many it has. */
int perfrecd_record__callchain(const struct perfrecd_record *record, uint64_t *entries, size_t max);
/* The running count of an event of the sample's group, as stored. -ENOENT if it has none. */
int perfrecd_record__count(const struct perfrecd_record *record, int event, uint64_t *count);

/* The records that say whose a sample is. Each of these gives -ENOENT for any other type. */

/* COMM: a thread has a new name. Gives 1 if its process has run exec(), and so lost its maps. */
int perfrecd_record__comm(const struct perfrecd_record *record, int32_t *pid, int32_t *tid,
			  const char **name);
/* FORK: a new thread has its parent's name and, if it is a new process, its parent's maps. */
int perfrecd_record__fork(const struct perfrecd_record *record, int32_t *pid, int32_t *tid,
			  int32_t *parent_pid, int32_t *parent_tid);
/* MMAP and MMAP2: a process has mapped a file from offset on. pid is -1 for the kernel. */
int perfrecd_record__mmap(const struct perfrecd_record *record, int32_t *pid, uint64_t *start,
			  uint64_t *length, uint64_t *offset, const char **path);

enum perfrecd_write_flag {
	PERFRECD_PIPE = 1 << 0, /* pipe layout, to any descriptor; else to an empty regular file */
	PERFRECD_COMPRESS = 1 << 1,
};

/* The header starts as a copy of like's, or empty for NULL. The descriptor stays the caller's. */
int perfrecd_writer__open(int fd, unsigned int flags, const struct perfrecd_reader *like,
			  struct perfrecd_writer **writer);
void perfrecd_writer__free(struct perfrecd_writer *writer);

/* These two come before the first record. An attr is attr->size bytes. Gives the event's index. */
int perfrecd_writer__add_event(struct perfrecd_writer *writer, const struct perf_event_attr *attr,
			       const char *name, const uint64_t *ids, size_t nr_ids);
/* nr_events counts the leader. Groups come in the order of their events. name may be NULL. */
int perfrecd_writer__add_group(struct perfrecd_writer *writer, const char *name, int leader,
			       int nr_events);

/* One whole record, which begins with its struct perf_event_header. */
int perfrecd_writer__add_record(struct perfrecd_writer *writer, const void *data, size_t size);
/* A part of what follows an AUXTRACE record. */
int perfrecd_writer__add_payload(struct perfrecd_writer *writer, const void *data, size_t size);
/* Writes what is held back. A file then gets its header and features, and is synced. */
int perfrecd_writer__finish(struct perfrecd_writer *writer);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
