// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/questions.h"

#include "base/cleanup.h"
#include "system/host/proc.h"

#define MAX_QUESTIONS 1024
/* Past this, a batch has only the question of the sample that holds the others up. */
#define MAX_KEPT_BYTES (2 << 20)
/* A chore answers this one. */
#define INNER_TID NR_INQUIRY_TYPES

struct kept_answer {
	UT_hash_handle hh;
	struct sample_question question;
	size_t size;
	uint8_t data[];
};

struct first_question {
	struct sample_question question;
	struct inquiry inquiry;
	uint8_t data[];
};

struct tid_chore {
	struct chore chore;
	struct questions *questions;
	struct sample_question question;
	pid_t inner_tid;
};

static struct kept_answer *find(const struct questions *questions,
				const struct sample_question *question)
{
	struct kept_answer *kept;

	HASH_FIND(hh, questions->answers, question, sizeof(*question), kept);
	return kept;
}

bool questions__find(const struct questions *questions, const struct sample_question *question,
		     struct answer *answer)
{
	const struct kept_answer *kept = find(questions, question);

	if (kept)
		*answer = (struct answer){ kept->data, kept->size };
	return kept;
}

static void keep(struct questions *questions, const struct sample_question *question,
		 const struct answer *answer)
{
	struct kept_answer *kept;

	if (find(questions, question))
		return;
	kept = memory__insist(sizeof(*kept) + answer->size);
	*kept = (struct kept_answer){ .question = *question, .size = answer->size };
	memcpy(kept->data, answer->data, answer->size);
	HASH_ADD(hh, questions->answers, question, sizeof(*question), kept);
	questions->bytes += sizeof(*kept) + kept->size;
}

static void forget_before(struct questions *questions, uint64_t time)
{
	struct kept_answer *kept, *next;

	HASH_ITER(hh, questions->answers, kept, next) {
		if (kept->question.time >= time)
			continue;
		HASH_DEL(questions->answers, kept);
		questions->bytes -= sizeof(*kept) + kept->size;
		free(kept);
	}
}

void questions__release(struct questions *questions)
{
	forget_before(questions, UINT64_MAX);
	buf__release(&questions->asked);
	buf__release(&questions->first);
}

static void follow_inspector(struct questions *questions, int error)
{
	uint32_t epoch = questions->processes->inspector.epoch;

	runtime_processes__follow_inspector(questions->processes, error);
	if (TAKE(questions->epoch, epoch) != epoch)
		forget_before(questions, UINT64_MAX);
}

/* A question that has no answer for want of room or time is asked again. */
static void take_answers(struct questions *questions, struct answer *answers)
{
	const struct sample_question *asked = (const struct sample_question *)questions->asked.data;
	struct answer one = { 0 }, attach = { 0 };

	for (size_t i = 0; i < questions->nr_before && answer__take_one(answers, &one); i++)
		if (i + 1 == questions->nr_of_processes)
			attach = one;
	if (questions->processes->asked)
		runtime_processes__take_attach(questions->processes, &attach);
	for (size_t i = 0;
	     i < questions->asked.size / sizeof(*asked) && answer__take_one(answers, &one); i++)
		keep(questions, &asked[i], &one);
}

void questions__collect(struct questions *questions)
{
	struct runtime_processes *processes = questions->processes;
	struct answer answers;
	int ret = inspector__receive(&processes->inspector, &answers);

	questions->first.size = 0;
	if (!ret)
		take_answers(questions, &answers);
	else if (ret != -EAGAIN)
		follow_inspector(questions, ret);
	chores__collect(&processes->chores, processes);
}

static void add(struct questions *questions, const struct sample_question *question,
		const struct inquiry *inquiry, const void *data)
{
	questions->is_full |= !buf__reserve(&questions->asked, sizeof(*question)) ||
			      !inspector__add(&questions->processes->inspector, inquiry, data);
	if (questions->is_full)
		return;
	buf__add(&questions->asked, question, sizeof(*question));
	questions->is_full = questions->asked.size == MAX_QUESTIONS * sizeof(*question) ||
			     questions->bytes > MAX_KEPT_BYTES;
}

static const struct first_question *first_of(const struct questions *questions)
{
	return questions->first.size && !questions->first.failed ?
		       (const struct first_question *)questions->first.data :
		       NULL;
}

bool questions__begin(struct questions *questions, uint64_t oldest, bool wanted)
{
	struct runtime_processes *processes = questions->processes;
	struct inspector *inspector = &processes->inspector;
	const struct first_question *first = first_of(questions);
	uint64_t before = inspector->inquiries;
	int ret;

	forget_before(questions, oldest);
	if (!wanted && !runtime_processes__has_inquiries(processes) &&
	    !sampler__has_many_notes(&processes->sampler))
		return false;
	ret = inspector__begin(inspector, processes->now);
	follow_inspector(questions, ret == -EBUSY ? 0 : ret);
	if (ret)
		return false;
	questions->fds = runtime_processes__add_inquiries(processes);
	questions->nr_of_processes = inspector->inquiries - before;
	sampler__add_notes(&processes->sampler, inspector);
	questions->nr_before = inspector->inquiries - before;
	questions->asked.size = 0;
	questions->is_full = false;
	questions->is_open = true;
	if (wanted && first)
		add(questions, &first->question, &first->inquiry, first->data);
	return wanted;
}

void questions__ask(struct questions *questions, const struct sample_question *question,
		    const struct inquiry *inquiry, const void *data)
{
	const struct first_question *first = first_of(questions);

	if (!questions->is_open) {
		questions->first.size = 0;
		buf__add(&questions->first, &(struct first_question){ *question, *inquiry },
			 sizeof(*first));
		buf__add(&questions->first, data, inquiry->size);
	} else if (!questions->is_full &&
		   (!first || memcmp(&first->question, question, sizeof(*question)) != 0)) {
		add(questions, question, inquiry, data);
	}
}

static bool read_inner_tid(struct chore *chore)
{
	struct task_status status;

	((struct tid_chore *)chore)->inner_tid = proc__status("", chore->tid, &status) ?:
							 status.inner_tid	       ?:
											 -ESRCH;
	return true;
}

static void take_inner_tid(struct chore *base, void *context)
{
	autofree struct tid_chore *chore = (struct tid_chore *)base;
	struct kept_answer *kept = find(chore->questions, &chore->question);

	(void)context;
	if (kept)
		memcpy(kept->data, &chore->inner_tid, sizeof(chore->inner_tid));
}

pid_t questions__inner_tid(struct questions *questions, struct sample_question question)
{
	struct tid_chore *chore;
	struct answer answer;
	pid_t tid = 0;

	question.type = INNER_TID;
	if (questions__find(questions, &question, &answer))
		return answer__take(&answer, &tid, sizeof(tid)) ? tid : -EIO;
	chore = malloc(sizeof(*chore));
	if (!chore)
		return -ENOMEM;
	*chore = (struct tid_chore){ { read_inner_tid, take_inner_tid, .tid = question.tid },
				     questions,
				     .question = question };
	tid = chores__send(&questions->processes->chores, &chore->chore);
	if (tid)
		free(chore);
	keep(questions, &question, &(struct answer){ (const uint8_t *)&tid, sizeof(tid) });
	return tid;
}

void questions__send(struct questions *questions)
{
	struct runtime_processes *processes = questions->processes;

	if (TAKE(questions->is_open, false) && processes->inspector.size)
		inspector__send(&processes->inspector, questions->fds);
	questions->first.size = 0;
	runtime_processes__send_chores(processes);
}
