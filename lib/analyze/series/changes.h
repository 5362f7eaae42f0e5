/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds when the share or a ratio of a series' rows moved by more than noise can explain. */
#pragma once

#include "analyze/series/series.h"

struct change {
	const struct breakdown_row *row;
	struct range when;    /* for as long as the new level held */
	bool ongoing;	      /* at the end of the series */
	double before, after; /* shares of the first member */
	const char *ratio;    /* the name of the ratio that moved, or NULL if the share did */
	double ratio_before, ratio_after;
	/* How much of the whole it stands for: for a ratio, the share times how much that moved. */
	double size;
	/* A larger change that this one only made room for, or took room from; or NULL. */
	const struct change *follows;
};

struct changes {
	struct change *items; /* the largest first */
	size_t count;
};

/*
 * least is the smallest size that is worth telling, or 0 for a default. The changes point into the
 * series, and the caller frees the items. Gives 0 or -ENOMEM.
 */
int changes__find(struct changes *changes, const struct series *series, double least);
