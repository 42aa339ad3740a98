/* DSOs and functions as a person should see them. */
#pragma once

#include "core/base/notices.h"
#include "core/query/namesakes.h"
#include "core/query/query.h"

/* Names under which no two DSOs of a span look alike, nor two functions of runtimes. */
struct labels {
	struct idmap by_serial;
	struct namesakes functions;
	bool has_packages;
};

void labels_init(struct labels *labels, const struct span *span);
/* For both spans, so that a baseline's DSO and its newer version get different labels. */
void labels_init_across(struct labels *labels, const struct span *baseline,
			const struct span *span);
void labels_deinit(struct labels *labels);
/*
 * Its name, with a mark where another has the same: "app (1f95c3)". The labels' or the DSO's own.
 */
const char *dso_label(const struct labels *labels, const struct dso *dso);

/*
 * Adds the advice of the DSOs whose nameless code has a noticeable share of the query's scope.
 * Advice that is in standing, which may be NULL, needs a smaller share, so that it does not blink.
 */
void query_advice(const struct query *query, const struct notice_list *standing,
		  struct notice_list *notices);
