#include "tracer/export/stream.h"

static void free_string(gpointer string)
{
    g_string_free(string, TRUE);
}

void tms_spellings_init(struct tms_spellings *spellings, GString *(*spell)(const char *text))
{
    *spellings = (struct tms_spellings){g_hash_table_new_full(NULL, NULL, NULL, free_string), spell};
}

void tms_spellings_fini(struct tms_spellings *spellings)
{
    g_hash_table_unref(spellings->known);
}

const GString *tms_spelling_of(struct tms_spellings *spellings, const char *text)
{
    if (spellings->last && text == spellings->last_text)
        return spellings->last;
    GString *spelling = g_hash_table_lookup(spellings->known, text);
    if (!spelling)
        g_hash_table_insert(spellings->known, (gpointer)text, spelling = spellings->spell(text));
    spellings->last_text = text;
    return spellings->last = spelling;
}
