/* The viewer in a terminal. */
#ifndef TMS_TERM_TERM_H
#define TMS_TERM_TERM_H

#include "ui/view/view.h"

#include <signal.h>

/* Shows the view until the user quits, on standard output and with keys from the controlling terminal. The
 * terminal is put back as it was, on a fatal signal too. `ascii` is implied outside a UTF-8 locale.
 * One of `stoppers`, which the caller has blocked, ends it too and is put in `caught`. */
tms_status tms_term_run(struct tms_view *view, bool ascii, const sigset_t *stoppers, int *caught,
                        struct tms_error *error);

#endif
