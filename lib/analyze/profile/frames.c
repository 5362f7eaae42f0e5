// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/frames.h"

#include "code/symbols/entry_points.h"

/* kernel.perf_event_max_stack, unless it was changed. No file says. */
#define USUAL_MAX_STACK 127
/* The sample has no user stack, or only a binary that cannot be read would show where it ends. */
#define NOT_JUDGED NR_STACK_CUTS

/* The last place is kept for the mark. */
static inline void push(struct framer *framer, const struct site *site)
{
	if (framer->depth + site->nr_inlined + 1 >= MAX_STACK_DEPTH) {
		framer->cut = CUT_TOO_DEEP;
		framer->frames = NULL;
	}
	if (!framer->frames)
		return;
	for (size_t i = 0; i < site->nr_inlined; i++)
		framer->frames[framer->depth++] = site->inlined[i];
	framer->frames[framer->depth++] = framer->outer = site->frame;
}

static bool is_in_last_function(const struct framer *framer, const struct site *site)
{
	const struct location *a = &framer->sites.profile->frames[site->frame];
	const struct location *b = &framer->sites.profile->frames[framer->outer];

	return a->function == b->function && a->binary == b->binary;
}

/* A chain begins by repeating the sample's ip, give or take some skid. */
static inline void add_site(struct framer *framer, const struct site *site)
{
	if (!framer->at_leaf || !is_in_last_function(framer, site))
		push(framer, site);
	framer->at_leaf = false;
}

static bool add_address(struct framer *framer, uint64_t address)
{
	const struct site *site = sites__find(&framer->sites, PERF_CONTEXT_USER, address);

	if (site)
		add_site(framer, site);
	return site;
}

static bool is_address(uint64_t word)
{
	return word && word < PERF_CONTEXT_MAX && !stack_cut__of_mark(word);
}

/*
 * Takes return addresses while each is cached and gives one frame, which is nearly always. With its
 * state in registers, this is much faster than add_site(). Gives the first word that it left.
 */
static const unaligned_u64 *add_cached(struct framer *framer, uint64_t version,
				       const unaligned_u64 *word, const unaligned_u64 *end)
{
	uint32_t *first = framer->frames + framer->depth, *frame = first;

	end = word + MIN(end - word, MAX_STACK_DEPTH - 1 - (ptrdiff_t)framer->depth);
	for (; word < end && is_address(*word); word++) {
		const struct site *site = sites__cached(&framer->sites, version, *word - 1);

		if (!site || site->nr_inlined || site->trap)
			break;
		*frame++ = site->frame;
	}
	if (frame > first)
		framer->outer = frame[-1];
	framer->depth += frame - first;
	return word;
}

/*
 * The first address of each context is an instruction. The others are return addresses, which lie
 * in the next function if a call was the last instruction of its own.
 */
static int add_chain(struct framer *framer, size_t count)
{
	const unaligned_u64 *word = framer->sample->frames, *end = count ? word + count : word;

	for (uint64_t context = framer->context; word != end; context = word < end ? *word++ : 0) {
		uint64_t version = sites__version(&framer->sites, context);
		bool known = context == PERF_CONTEXT_KERNEL || context == PERF_CONTEXT_USER;

		for (bool exact = true; word < end && *word < PERF_CONTEXT_MAX; word++) {
			const struct site *site;

			if (!known || !is_address(*word))
				continue;
			site = sites__find(&framer->sites, context, *word - !exact);
			if (!site)
				return -ENOMEM;
			add_site(framer, site);
			exact = site->trap;
			if (!exact && framer->frames)
				word = add_cached(framer, version, word + 1, end) - 1;
		}
	}
	return 0;
}

/* What the user's frames that have been seen so far say of their stack. */
struct verdict {
	bool entry, switched, unreadable;
};

static int weigh(struct framer *framer, uint64_t address, struct verdict *verdict)
{
	const struct site *site = sites__find(&framer->sites, PERF_CONTEXT_USER, address);

	if (!site)
		return -ENOMEM;
	verdict->entry |= site->entry == ENTRY_YES;
	verdict->switched |= site->entry == ENTRY_SWITCH;
	verdict->unreadable |= site->entry == ENTRY_UNKNOWN;
	return 0;
}

static enum stack_cut cut_of(struct verdict verdict, enum stack_cut otherwise)
{
	if (verdict.entry)
		return STACK_WHOLE;
	if (verdict.switched)
		return CUT_SWITCHED;
	return verdict.unreadable ? NOT_JUDGED : otherwise;
}

static bool is_at_kernels_limit(const struct framer *framer)
{
	size_t limit = framer->attr->sample_max_stack ?: USUAL_MAX_STACK, count = 0;

	for (size_t i = 0; framer->sample->nr_frames >= limit && i < framer->sample->nr_frames; i++)
		count += framer->sample->frames[i] < PERF_CONTEXT_MAX;
	return count >= limit;
}

/* Past the entry point a chain may go on through whatever its register held. */
static int judge_frame_pointers(struct framer *framer)
{
	const struct sample *sample = framer->sample;
	struct verdict verdict = { 0 };

	for (size_t i = sample->nr_frames; i-- > framer->user && !verdict.entry;)
		if (is_address(sample->frames[i]) &&
		    weigh(framer, sample->frames[i] - (i > framer->user), &verdict))
			return -ENOMEM;
	if (!verdict.entry && is_at_kernels_limit(framer))
		framer->cut = CUT_MAX_STACK;
	else if (framer->user < sample->nr_frames)
		framer->cut = cut_of(verdict, CUT_FRAME_POINTERS);
	return 0;
}

static int add_plain_chain(struct framer *framer)
{
	const struct sample *sample = framer->sample;
	enum stack_cut marked = STACK_WHOLE;

	if (sample->nr_frames)
		marked = stack_cut__of_mark(sample->frames[sample->nr_frames - 1]);
	if (marked || (attr__was_unwound(framer->attr) && framer->user < sample->nr_frames))
		framer->cut = marked;
	else if (judge_frame_pointers(framer))
		return -ENOMEM;
	return framer->frames ? add_chain(framer, sample->nr_frames) : 0;
}

/*
 * With --call-graph lbr the branches are the user calls that have not returned, the last first. Of
 * the chain, only the kernel's part and the first user address are good without frame pointers.
 */
static int add_branch_calls(struct framer *framer)
{
	const struct sample *sample = framer->sample;
	struct verdict verdict = { 0 };
	const struct site *site;

	if (add_chain(framer, MIN(framer->user + 1, sample->nr_frames)))
		return -ENOMEM;
	/* A kernel thread has no user calls, whatever the registers hold. */
	if (framer->user == sample->nr_frames && framer->context != PERF_CONTEXT_USER)
		return 0;
	if (weigh(framer,
		  framer->user < sample->nr_frames ? sample->frames[framer->user] : sample->ip,
		  &verdict))
		return -ENOMEM;
	/* The function that was called last may have jumped on to another. */
	if (sample->nr_branches) {
		site = sites__find(&framer->sites, PERF_CONTEXT_USER, sample->branches[1]);
		if (!site)
			return -ENOMEM;
		if (!is_in_last_function(framer, site))
			push(framer, &(struct site){ .frame = site->frame });
	}
	framer->at_leaf = false;
	for (size_t i = 0; i < sample->nr_branches; i++)
		if (!add_address(framer, sample->branches[3 * i]) ||
		    weigh(framer, sample->branches[3 * i], &verdict))
			return -ENOMEM;
	if (framer->cut == NOT_JUDGED)
		framer->cut = cut_of(verdict, CUT_BRANCH_STACK);
	return 0;
}

static int add_saved_stack(struct framer *framer, const struct header *header)
{
	struct unwound_stack *stack = &framer->unwound;

	saved_stack__unwind(
		header__text(header, FEATURE_ARCH), framer->attr, framer->sample,
		&(struct unwind_process){ .find = sites__find_code, .context = &framer->sites },
		stack);
	framer->cut = stack->cut;
	if (stack->cut == CUT_GENERATED) {
		const struct site *last =
			sites__find(&framer->sites, PERF_CONTEXT_USER,
				    unwind_frame__address(&stack->frames[stack->depth - 1]));

		/* That has the cure for a runtime that --call-graph auto reads. */
		if (last && last->gap == NAME_NOT_READ)
			framer->cut = CUT_FRAME_POINTERS;
	}
	if (!framer->frames)
		return 0;
	if (add_chain(framer, framer->sample->nr_frames))
		return -ENOMEM;
	for (size_t i = 0; i < stack->depth; i++)
		if (!add_address(framer, unwind_frame__address(&stack->frames[i])))
			return -ENOMEM;
	return 0;
}

static int add_callers(struct framer *framer, const struct header *header)
{
	const struct sample *sample = framer->sample;
	const struct perf_event_attr *attr = framer->attr;

	framer->user = 0;
	while (framer->user < sample->nr_frames &&
	       sample->frames[framer->user++] != PERF_CONTEXT_USER)
		;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	    attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return add_branch_calls(framer);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER && sample->user_regs.count &&
	    framer->user == sample->nr_frames)
		return add_saved_stack(framer, header);
	return add_plain_chain(framer);
}

int framer__stack(struct framer *framer, const struct replay_record *record, bool leaf_only,
		  uint32_t frames[MAX_STACK_DEPTH])
{
	static const struct location mark = { .binary = CUT_MARK_NAME, .function = CUT_MARK_NAME };
	static const struct location unsampled = { .binary = UNSAMPLED_NAME,
						   .function = UNSAMPLED_NAME };
	int mode = record->record->misc & PERF_RECORD_MISC_CPUMODE_MASK, frame;
	const struct site *leaf;

	if (record->unsampled) {
		frames[0] = frame = profile__frame(framer->sites.profile, &unsampled);
		return frame < 0 ? frame : 1;
	}
	framer->sites.record = record;
	framer->sample = record->sample;
	framer->attr = &record->file->header->events[record->record->event].attr;
	framer->context = mode == PERF_RECORD_MISC_USER	  ? PERF_CONTEXT_USER :
			  mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL :
							    PERF_CONTEXT_GUEST;
	framer->frames = frames;
	framer->depth = 0;
	framer->at_leaf = true;
	framer->cut = NOT_JUDGED;
	leaf = sites__find(&framer->sites, framer->context, record->sample->ip);
	if (!leaf)
		return -ENOMEM;
	framer->gap = leaf->gap;
	push(framer, leaf);

	/* The stack is judged all the same. */
	if (leaf_only)
		framer->frames = NULL;
	if (add_callers(framer, record->file->header))
		return -ENOMEM;
	if (leaf_only)
		return 1;
	if (framer->cut == STACK_WHOLE || framer->cut == NOT_JUDGED)
		return framer->depth;
	if (!framer->mark) {
		frame = profile__frame(framer->sites.profile, &mark);
		if (frame < 0)
			return frame;
		framer->mark = frame + 1;
	}
	frames[framer->depth] = framer->mark - 1;
	return framer->depth + 1;
}

int framer__count(struct framer *framer, const struct replay_record *record)
{
	struct profile *profile = framer->sites.profile;

	if (!record->in_range || record->unsampled)
		return 0;
	if (framer->cut != NOT_JUDGED &&
	    profile__count(profile, record->slot, QUALITY_STACKS + framer->cut, 1))
		return -ENOMEM;
	return profile__count(profile, record->slot, QUALITY_NAMES + framer->gap, 1);
}
