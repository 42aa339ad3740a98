/* A symbolizer whose table is made up. The unit tests and the benchmarks share it. */
#pragma once

#include "core/symbols/builder.h"
#include "core/symbols/frame_cache.h"

struct fake_symbolizer {
	struct symbolizer base;
	struct frame_cache frames;
	struct dso_user user;
	void (*fill)(struct symbols *symbols, const struct dso_user *user);
};

static inline struct frame_cache *fake_frames(struct symbolizer *symbolizer)
{
	return &CONTAINER_OF(symbolizer, struct fake_symbolizer, base)->frames;
}

static inline void fake_symbolize(struct symbolizer *symbolizer, const struct location *locations,
				  const struct frame **frames, size_t count)
{
	frame_cache_symbolize(fake_frames(symbolizer), locations, frames, count);
}

static inline bool fake_needs_preload(UNUSED struct symbolizer *symbolizer)
{
	return false;
}

static inline size_t fake_find_name(struct symbolizer *symbolizer, const char *name,
				    struct name_hit *hits, size_t most)
{
	return frame_cache_find_name(fake_frames(symbolizer), name, hits, most);
}

static inline void fake_set_user(UNUSED struct symbolizer *symbolizer,
				 UNUSED const struct dso_user *user)
{
}

static inline void fake_close(struct symbolizer *symbolizer)
{
	frame_cache_deinit(fake_frames(symbolizer));
	free(symbolizer);
}

static inline bool fake_load(struct symbolizer *symbolizer, UNUSED unsigned flags,
			     struct symbol_info *info)
{
	struct fake_symbolizer *fake = CONTAINER_OF(symbolizer, struct fake_symbolizer, base);

	if (fake->frames.loaded)
		return false;

	struct symbols *symbols = symbols_create("made up");

	fake->fill(symbols, &fake->user);
	frame_cache_set_symbols(&fake->frames, symbols, false);
	*info = symbol_info_copy(&symbols->info);
	return true;
}

static inline void fake_unload(struct symbolizer *symbolizer)
{
	frame_cache_unload(fake_frames(symbolizer));
}

static inline struct symbolizer *fake_symbolizer_open(const struct dso_user *user,
						      void (*fill)(struct symbols *symbols,
								   const struct dso_user *user))
{
	static const struct symbolizer_ops ops = { fake_symbolize,	 fake_needs_preload,
						   fake_find_name,	 fake_set_user,
						   fake_close,		 .load = fake_load,
						   .unload = fake_unload };
	struct fake_symbolizer *fake = NEW(struct fake_symbolizer);

	*fake = (struct fake_symbolizer){ { &ops }, .user = *user, .fill = fill };
	frame_cache_init(&fake->frames, user->kind);
	return &fake->base;
}
