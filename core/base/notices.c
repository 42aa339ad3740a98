#include "core/base/notices.h"

#include <pthread.h>

struct notices {
	pthread_mutex_t lock;
	struct notice_list list;
};

static struct notice *find_topic(const struct notice_list *list, const char *topic)
{
	array_each(notice, &list->all)
		if (strcmp(notice->topic, topic) == 0)
			return notice;
	return NULL;
}

static void drop(struct notice_list *list, struct notice *notice)
{
	if (!notice)
		return;
	free(notice->topic);
	free(notice->text);
	array_remove(&list->all, notice - list->all.items, 1);
}

/*
 * Takes the text. A notice whose level is unchanged keeps its position, so that the order is
 * stable.
 */
static void put(struct notice_list *list, enum notice_level level, const char *topic, char *text)
{
	struct notice *old = find_topic(list, topic);

	if (old && old->level == level) {
		free(old->text);
		old->text = text;
		return;
	}
	drop(list, old);

	struct notice *place = array_extend(&list->all, 1);

	for (; place > list->all.items && place[-1].level < level; place--)
		*place = place[-1];
	*place = (struct notice){ level, mem_strdup(topic), text };
}

void notice_list_add(struct notice_list *list, enum notice_level level, const char *topic,
		     const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	put(list, level, topic, mem_vprintf(format, arguments));
	va_end(arguments);
}

void notice_list_deinit(struct notice_list *list)
{
	array_each(notice, &list->all) {
		free(notice->topic);
		free(notice->text);
	}
	array_free(&list->all);
}

struct notices *notices_create(void)
{
	struct notices *notices = NEW(struct notices);

	pthread_mutex_init(&notices->lock, NULL);
	return notices;
}

void notices_destroy(struct notices *notices)
{
	if (notices)
		notice_list_deinit(&notices->list);
	free(notices);
}

void notices_post(struct notices *notices, enum notice_level level, const char *topic,
		  const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	pthread_mutex_lock(&notices->lock);
	put(&notices->list, level, topic, text);
	pthread_mutex_unlock(&notices->lock);
}

void notices_withdraw(struct notices *notices, const char *topic)
{
	pthread_mutex_lock(&notices->lock);
	drop(&notices->list, find_topic(&notices->list, topic));
	pthread_mutex_unlock(&notices->lock);
}

void notices_read(struct notices *notices, struct notice_list *list)
{
	pthread_mutex_lock(&notices->lock);
	array_each(notice, &notices->list.all)
		put(list, notice->level, notice->topic, mem_strdup(notice->text));
	pthread_mutex_unlock(&notices->lock);
}
