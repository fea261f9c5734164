/* Draws scenes with SDL, in the system's monospaced font. */
#ifndef TMS_SDL_PAINTER_H
#define TMS_SDL_PAINTER_H

#include <SDL.h>
#include <timerscope/types.h>

#include "ui/view/scene.h"

struct tms_painter;

/* `font_pixels` is the height of the text on the device. */
struct tms_painter *tms_painter_new(SDL_Renderer *renderer, int font_pixels, struct tms_error *error);
void tms_painter_free(struct tms_painter *painter);

/* Returns the cells that fit the renderer's output as it is now. */
struct tms_surface tms_painter_surface(const struct tms_painter *painter);

void tms_painter_paint(struct tms_painter *painter, const struct tms_scene *scene);

#endif
