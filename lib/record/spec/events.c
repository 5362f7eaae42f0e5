// SPDX-License-Identifier: GPL-2.0-only
/*
 *   list  = item { "," item }
 *   item  = event | [ name ] "{" event { "," event } "}" [ ":" modifiers ]     or with < and >
 *   event = name { ":" name } [ "/" [ term { "," term } ] "/" [ modifiers ] ] [ ":" modifiers ]
 *   term  = name [ "=" value ]
 */
#include "record/spec/events.h"

#include <ctype.h>
#include <string.h>

#include "base/buf.h"
#include "base/cleanup.h"

#define SPACE " \t\r\n"
#define NAME_MARKS "_-.*?[]!"

struct scanner {
	struct spec *spec;
	const char *next;
	struct error *err;
};

int spec__point(const struct spec *spec, size_t at, struct error *err)
{
	enum {
		CONTEXT = 48
	};
	size_t from = at > CONTEXT ? at - CONTEXT : 0;
	char cure[sizeof(err->cure)], line[2 * CONTEXT];

	memcpy(cure, err->cure, sizeof(cure));
	snprintf(line, sizeof(line), "%s", spec->text + from);
	for (char *c = line; *c; c++)
		if (isspace((unsigned char)*c))
			*c = ' ';
	return error__cure(err, "%s\n%*s^\n%s", line, (int)(at - from), "", cure);
}

static char peek(struct scanner *s)
{
	s->next += strspn(s->next, SPACE);
	return *s->next;
}

static size_t position(struct scanner *s)
{
	peek(s);
	return s->next - s->spec->text;
}

static bool accept(struct scanner *s, char c)
{
	if (peek(s) != c)
		return false;
	s->next++;
	return true;
}

static int expected(struct scanner *s, const char *what)
{
	error__usage(s->err, "bad event list: expected %s%s", what, peek(s) ? "" : " at its end");
	error__cure(s->err, "Write events as in perf, such as '{cycles,cache-misses}:S'.");
	return spec__point(s->spec, position(s), s->err);
}

static size_t word_length(const char *text, const char *marks)
{
	size_t length = 0;

	while (text[length] && isascii(text[length]) &&
	       (isalnum(text[length]) || strchr(marks, text[length])))
		length++;
	return length;
}

/* Returns NULL, or the first letter that is wrong. Case matters only where both cases exist. */
static const char *read_modifiers(const char *text, size_t length, struct modifiers *modifiers)
{
	struct modifiers found = { 0 };

	for (size_t i = 0; i < length; i++) {
		char letter = text[i];
		size_t bit;

		if (strchr("UK", letter))
			letter = tolower(letter);
		else if (strchr("gsdw", letter))
			letter = toupper(letter);
		bit = strcspn(MODIFIER_LETTERS, (char[]){ letter, '\0' });
		if (letter == 'p' && found.precise < 3)
			found.precise++;
		else if (MODIFIER_LETTERS[bit] && !(found.flags & 1U << bit))
			found.flags |= 1U << bit;
		else
			return text + i;
		found.text[i] = letter;
	}
	*modifiers = found;
	return NULL;
}

static int take_modifiers(struct scanner *s, struct modifiers *modifiers)
{
	size_t length = peek(s) ? word_length(s->next, "") : 0;
	const char *wrong = read_modifiers(s->next, length, modifiers);

	if (!length)
		return expected(s, "modifiers");
	if (wrong) {
		error__usage(s->err, "the modifier '%c' is unknown, or given too often", *wrong);
		error__cure(s->err, MODIFIER_HELP);
		return spec__point(s->spec, wrong - s->spec->text, s->err);
	}
	s->next += length;
	return 0;
}

static int take_value(struct scanner *s, char **value)
{
	char quote = peek(s);
	size_t length;

	if (quote == '\'' || quote == '"') {
		s->next++;
		length = strchrnul(s->next, quote) - s->next;
		if (!s->next[length])
			return expected(s, "a closing quote for this");
	} else {
		length = word_length(s->next, NAME_MARKS ":+@");
		quote = 0;
	}
	if (!length || length > SPEC_MAX_NAME)
		return expected(s, "a value of 1 to 200 characters");
	*value = strndup(s->next, length);
	s->next += length + !!quote;
	return *value ? 0 : error__oom(s->err);
}

static int take_term(struct scanner *s, struct spec_event *event)
{
	size_t at = position(s), length = word_length(s->next, "_-.");
	struct spec_term *term;

	if (!length || length > SPEC_MAX_NAME)
		return expected(s, "a term, such as period=1000");
	if (event->nr_terms == SPEC_MAX_TERMS)
		return expected(s, "at most 32 terms");
	term = ARRAY_APPEND(event->terms, event->nr_terms);
	if (!term || !(term->name = strndup(s->next, length)))
		return error__oom(s->err);
	term->at = at;
	s->next += length;
	return accept(s, '=') ? take_value(s, &term->value) : 0;
}

static int take_term_list(struct scanner *s, struct spec_event *event)
{
	int ret;

	do
		ret = take_term(s, event);
	while (!ret && accept(s, ','));
	return ret;
}

static int take_terms(struct scanner *s, struct spec_event *event)
{
	event->has_terms = true;
	if (!accept(s, '/')) {
		if (take_term_list(s, event))
			return -s->err->code;
		if (!accept(s, '/'))
			return expected(s, "',' or the closing '/'");
	}
	if (accept(s, ':') || isalpha((unsigned char)peek(s)))
		return take_modifiers(s, &event->modifiers);
	return 0;
}

/* Whether the word after a colon is the modifiers, rather than one more part of the name. */
static bool ends_in_modifiers(struct scanner *s, const char *name, size_t length,
			      struct modifiers *modifiers)
{
	const char *after = s->next + length + strspn(s->next + length, SPACE);

	if (*after == ':' || *after == '/')
		return false;
	/* A breakpoint's access comes first: mem:0x1000:w. */
	if (!strncasecmp(name, "mem:", 4) && !strchr(name + 4, ':') &&
	    strspn(s->next, "rwxRWX") == length)
		return false;
	return length && !read_modifiers(s->next, length, modifiers);
}

static int take_name(struct scanner *s, struct spec_event *event)
{
	char name[SPEC_MAX_NAME + 1] = "";
	const char *joint = "";

	for (size_t used = 0;;) {
		size_t length =
			peek(s) ? word_length(s->next, *joint ? NAME_MARKS "=" : NAME_MARKS) : 0;

		if (!strcmp(joint, ":") && ends_in_modifiers(s, name, length, &event->modifiers)) {
			s->next += length;
			break;
		}
		if (!length)
			return expected(s, used ? "modifiers or a name" : "an event");
		used += snprintf(name + used, sizeof(name) - used, "%s%.*s", joint, (int)length,
				 s->next);
		if (used >= sizeof(name))
			return expected(s, "a name of at most 200 characters");
		s->next += length;

		if (accept(s, ':'))
			joint = accept(s, ':') ? "::" : ":";
		else if (!strncasecmp(name, "mem:", 4) && peek(s) == '/' &&
			 isdigit((unsigned char)s->next[1 + strspn(s->next + 1, SPACE)]))
			joint = accept(s, '/') ? "/" : "";
		else
			break;
	}
	event->name = strdup(name);
	return event->name ? 0 : error__oom(s->err);
}

static int take_event(struct scanner *s, struct spec_group *group)
{
	struct spec_event *event = ARRAY_APPEND(group->events, group->nr_events);

	if (!event)
		return error__oom(s->err);
	if (peek(s) == '{' || peek(s) == '<')
		return expected(s, "an event, as groups do not nest");
	event->at = position(s);
	return take_name(s, event) ?: accept(s, '/') ? take_terms(s, event) : 0;
}

static int take_group(struct scanner *s)
{
	struct spec_group *group = ARRAY_APPEND(s->spec->groups, s->spec->nr_groups);
	size_t label = peek(s) ? word_length(s->next, "_-") : 0;
	char closer;

	if (!group)
		return error__oom(s->err);
	/* perf lets a label stand before the brace. */
	if (s->next[label] == '{')
		s->next += label;
	if (accept(s, '{'))
		closer = '}';
	else if (accept(s, '<'))
		closer = '>';
	else
		return take_event(s, group);

	group->braces = true;
	do {
		int ret = take_event(s, group);

		if (ret)
			return ret;
	} while (accept(s, ','));
	if (!accept(s, closer))
		return expected(s, closer == '}' ? "',' or '}'" : "',' or '>'");
	return accept(s, ':') ? take_modifiers(s, &group->modifiers) : 0;
}

int spec__parse(struct spec *spec, const char *text, struct error *err)
{
	struct scanner scanner = { .spec = spec, .next = text, .err = err };

	*spec = (struct spec){ .text = text };
	if (strlen(text) > SPEC_MAX_LENGTH)
		return error__usage(err, "an event list has at most %d characters",
				    SPEC_MAX_LENGTH);
	do {
		int ret = take_group(&scanner);

		if (ret)
			return ret;
	} while (accept(&scanner, ','));
	return peek(&scanner) ? expected(&scanner, "',' or nothing more") : 0;
}

int spec__parse_terms(struct spec *spec, const char *text, struct error *err)
{
	struct scanner scanner = { .spec = spec, .next = text, .err = err };
	struct spec_group *group;

	*spec = (struct spec){ .text = text };
	group = ARRAY_APPEND(spec->groups, spec->nr_groups);
	if (!group || !ARRAY_APPEND(group->events, group->nr_events))
		return error__oom(err);
	if (take_term_list(&scanner, group->events))
		return -err->code;
	return peek(&scanner) ? expected(&scanner, "',' or nothing more") : 0;
}

static void release_event(struct spec_event *event)
{
	for (size_t i = 0; i < event->nr_terms; i++) {
		free(event->terms[i].name);
		free(event->terms[i].value);
	}
	free(event->terms);
	free(event->name);
}

void spec__release(struct spec *spec)
{
	for (size_t i = 0; i < spec->nr_groups; i++) {
		for (size_t j = 0; j < spec->groups[i].nr_events; j++)
			release_event(&spec->groups[i].events[j]);
		free(spec->groups[i].events);
	}
	free(spec->groups);
	*spec = (struct spec){ 0 };
}
