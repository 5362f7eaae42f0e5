/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What samples need of the inspector. A sample that lacks an answer is held. Then it and those held
 * behind it put their questions into one batch, and find the answers here when they come again.
 */
#pragma once

#include "code/runtimes/processes.h"

struct sample_question {
	uint64_t time; /* of the sample */
	pid_t tid;
	uint32_t type;	/* of the inquiry */
	uint64_t about; /* tells it from the sample's other questions of that type */
};

/* It starts zeroed, but for processes. */
struct questions {
	struct runtime_processes *processes;

	struct kept_answer *answers;
	size_t bytes;
	uint32_t epoch; /* the inspector's, of which the answers' names are */

	/* Of the sample that holds the others up: its question, the inquiry, and its data. */
	struct buf first;

	/* The batch: the processes' inquiries, the notes, and then these. */
	struct buf asked;
	size_t nr_of_processes, nr_before;
	const int *fds;
	bool is_open, is_full;
};

void questions__release(struct questions *questions);

/* Takes in what the inspector and the chores have come back with. */
void questions__collect(struct questions *questions);
/* False if there is none yet. It lasts until the next call that is not this or an ask. */
bool questions__find(const struct questions *questions, const struct sample_question *question,
		     struct answer *answer);

/*
 * Forgets the answers for samples before a time. Returns true if some are wanted, and can be asked
 * for until questions__send(), which must follow in any case.
 */
bool questions__begin(struct questions *questions, uint64_t oldest, bool wanted);
/* Outside a batch it is the first sample's, and is kept for the next. */
void questions__ask(struct questions *questions, const struct sample_question *question,
		    const struct inquiry *inquiry, const void *data);
/* The id by which the question's thread knows itself, or a negative errno; or 0 until it comes. */
pid_t questions__inner_tid(struct questions *questions, struct sample_question question);
void questions__send(struct questions *questions);
