// SPDX-License-Identifier: GPL-2.0-only
/* A treap whose nodes are counted, and copied on the way to a change. */
#include "base/extents.h"

#include <string.h>

#include "base/cleanup.h"

struct extent_node {
	struct extent_node *left, *right;
	size_t users;
	uint32_t priority;
	uint32_t count; /* of the items from here down */
	struct extent item[];
};

static uint32_t count_of(const struct extent_node *node)
{
	return node ? node->count : 0;
}

static struct extent_node *recount(struct extent_node *node)
{
	node->count = 1 + count_of(node->left) + count_of(node->right);
	return node;
}

static struct extent_node *share(struct extent_node *node)
{
	if (node)
		node->users++;
	return node;
}

/* NOLINTBEGIN(misc-no-recursion): a treap's depth is logarithmic. */
static void put(struct extent_node *node, const struct extent_type *type)
{
	if (!node || --node->users)
		return;
	put(node->left, type);
	put(node->right, type);
	if (type->drop)
		type->drop(node->item);
	free(node);
}

/* These two change only nodes on the path to the key, and on the edges that face each other. */
static void split(struct extent_node *node, uint64_t key, struct extent_node **below,
		  struct extent_node **rest)
{
	if (!node) {
		*below = *rest = NULL;
	} else if (node->item->start < key) {
		split(node->right, key, &node->right, rest);
		*below = recount(node);
	} else {
		split(node->left, key, below, &node->left);
		*rest = recount(node);
	}
}

static struct extent_node *join(struct extent_node *low, struct extent_node *high)
{
	if (!low || !high)
		return low ? low : high;
	if (low->priority > high->priority) {
		low->right = join(low->right, high);
		return recount(low);
	}
	high->left = join(low, high->left);
	return recount(high);
}
/* NOLINTEND(misc-no-recursion) */

static struct extent_node *new_node(const struct extent_type *type, const void *item)
{
	struct extent_node *node = malloc(sizeof(*node) + type->size);
	uint64_t mixed;

	if (!node)
		return NULL;
	/* With the node's own address in the priority, no input can unbalance the tree. */
	mixed = (uintptr_t)node * UINT64_C(0x9e3779b97f4a7c15) + ((const struct extent *)item)->end;
	mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
	mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
	*node = (struct extent_node){ .users = 1, .priority = mixed >> 32, .count = 1 };
	memcpy(node->item, item, type->size);
	if (type->hold)
		type->hold(node->item);
	return node;
}

/* Unshares the path to a key. *before becomes the last item that starts below it, if any. */
static int own_path(struct extents *set, const struct extent_type *type, uint64_t key,
		    struct extent **before)
{
	*before = NULL;
	for (struct extent_node **link = &set->root, *node; (node = *link);) {
		if (node->users > 1) {
			struct extent_node *copy = new_node(type, node->item);

			if (!copy)
				return -ENOMEM;
			*copy = (struct extent_node){ share(node->left), share(node->right), 1,
						      node->priority, node->count };
			node->users--;
			node = *link = copy;
		}
		if (node->item->start < key)
			*before = node->item;
		link = node->item->start < key ? &node->right : &node->left;
	}
	return 0;
}

const void *extents__next(const struct extents *set, uint64_t address)
{
	const struct extent *found = NULL;

	for (const struct extent_node *node = set->root; node;) {
		if (node->item->end <= address) {
			node = node->right;
			continue;
		}
		found = node->item;
		node = found->start <= address ? NULL : node->left;
	}
	return found;
}

const void *extents__find(const struct extents *set, uint64_t address)
{
	const struct extent *found = extents__next(set, address);

	return found && found->start <= address ? found : NULL;
}

void *extents__own(struct extents *set, const struct extent_type *type, uint64_t start)
{
	struct extent *item;

	return own_path(set, type, start + 1, &item) ? NULL : item;
}

int extents__insert(struct extents *set, const struct extent_type *type, const void *item)
{
	const struct extent *new = item;
	struct extent_node *node, *tail = NULL, *low, *covered, *high;
	struct extent *before, *last;

	if (new->end <= new->start)
		return 0;
	/* All that can fail comes first, and changes no item. */
	if (own_path(set, type, new->start, &before) || own_path(set, type, new->end, &last) ||
	    !(node = new_node(type, item)))
		return -ENOMEM;
	if (last && last->end > new->end) {
		tail = new_node(type, last);
		if (!tail) {
			put(node, type);
			return -ENOMEM;
		}
		tail->item->offset += new->end - last->start;
		tail->item->start = new->end;
	}
	if (before)
		before->end = MIN(before->end, new->start);

	split(set->root, new->start, &low, &high);
	split(high, new->end, &covered, &high);
	put(covered, type);
	set->root = join(join(low, node), join(tail, high));
	return 0;
}

size_t extents__count(const struct extents *set)
{
	return count_of(set->root);
}

struct extents extents__share(const struct extents *set)
{
	return (struct extents){ share(set->root) };
}

void extents__clear(struct extents *set, const struct extent_type *type)
{
	put(TAKE_PTR(set->root), type);
}
