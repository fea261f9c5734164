/* libtimerscope: a Node-style timer engine, an event loop that runs on a virtual or a real clock and says
 * why each timer was late, and cron. Build with `pkg-config --cflags --libs timerscope`. */
#ifndef TIMERSCOPE_H
#define TIMERSCOPE_H

#include <timerscope/cron.h>
#include <timerscope/engine.h>
#include <timerscope/jobs.h>
#include <timerscope/loop.h>
#include <timerscope/patterns.h>

#endif
