// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/elf_reader.h"

#include "base/clock.h"

/* An answer takes microseconds. The second try has longer, in case it is the disk that is slow. */
#define FIRST_LIMIT SEC
#define SECOND_LIMIT (10 * SEC)
#define MAX_MEMORY (256 << 20)

/* It comes with the file, and for ASK_SYMBOLS with the one where they go. */
struct elf_question {
	enum {
		ASK_ID,
		ASK_SHAPE,
		ASK_DEBUG,
		ASK_STAMP,
		ASK_SYMBOLS
	} kind;
	struct build_id stamp;
	uint64_t limit;
};

struct elf_reply {
	struct elf_answer answer;
	struct elf_debug debug;
};

static void answer_question(const void *request, size_t size, int fds[PACKET_FDS], struct buf *out)
{
	const struct elf_question *question = request;
	struct elf_reply reply = { 0 };
	autoelf struct elf_file *file = NULL;

	(void)size;
	if (elf_file__open_fd(fds[0], &file))
		reply.answer.result = -ENOEXEC;
	else if (question->kind == ASK_SYMBOLS)
		reply.answer.result = elf_identity__write_symbols(file, fds[1], question->limit);
	else if (question->kind == ASK_STAMP)
		reply.answer.result = elf_identity__stamp(file, &question->stamp);
	else if (question->kind == ASK_SHAPE)
		reply.answer.shape = elf_identity__shape(file);
	else if (question->kind == ASK_DEBUG)
		reply.debug = elf_identity__debug(file);
	if (file && !file->has_longer_id)
		reply.answer.id = file->build_id;
	buf__add(out, &reply, sizeof(reply));
}

static bool is_sound(const void *reply, size_t size)
{
	const struct elf_answer *answer = reply;

	return size == sizeof(struct elf_reply) && answer->id.size <= BUILD_ID_MAX &&
	       answer->result <= 0 && answer->result >= -EHWPOISON;
}

struct helper elf_reader = { "perfrecd-elf", answer_question, .is_sound = is_sound,
			     .max_memory = MAX_MEMORY };
DEFINE_HELPER(elf_reader)

static struct elf_reply ask(struct elf_question question, int fd, int to)
{
	struct packet request = { { { &question, sizeof(question) } }, 1 + (to >= 0), { fd, to } };
	struct elf_reply reply;

	if (helper__ask(&elf_reader, &request, &reply, sizeof(reply), FIRST_LIMIT) < 0 &&
	    helper__ask(&elf_reader, &request, &reply, sizeof(reply), SECOND_LIMIT) < 0)
		return (struct elf_reply){ .answer.result = -ECHILD };
	return reply;
}

int elf_reader__build_id(int fd, struct build_id *id)
{
	struct elf_answer answer = ask((struct elf_question){ .kind = ASK_ID }, fd, -1).answer;

	*id = answer.id;
	return answer.result;
}

int elf_reader__describe(int fd, struct elf_answer *answer)
{
	*answer = ask((struct elf_question){ .kind = ASK_SHAPE }, fd, -1).answer;
	return answer->result;
}

int elf_reader__debug(int fd, struct build_id *id, struct elf_debug *debug)
{
	struct elf_reply reply = ask((struct elf_question){ .kind = ASK_DEBUG }, fd, -1);

	*id = reply.answer.id;
	*debug = reply.debug;
	debug->link[NAME_MAX] = '\0';
	return reply.answer.result;
}

int elf_reader__stamp(int fd, const struct build_id *id)
{
	return ask((struct elf_question){ ASK_STAMP, .stamp = *id }, fd, -1).answer.result;
}

int elf_reader__write_symbols(int fd, int to, uint64_t limit)
{
	return ask((struct elf_question){ ASK_SYMBOLS, .limit = limit }, fd, to).answer.result;
}
