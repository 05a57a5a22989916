/*
 * What query_sepol.py cannot get from libsepol by calling it: the tables of a loaded policy,
 * which are C structures. They are listed as text, a record a line, fields apart by tabs.
 * This links the static libsepol, since the shared one exports no sepol_transition_sid().
 */
#define _GNU_SOURCE
#include <sepol/debug.h>
#include <sepol/policydb/polcaps.h>
#include <sepol/policydb/policydb.h>
#include <sepol/policydb/services.h>
#include <stdio.h>
#include <stdlib.h>

/* Up to 3.5, libsepol calls a field `bool` that later releases call `boolean`. */
#undef bool
#define bool boolean
#include <sepol/policydb/conditional.h>
#undef bool

struct policy {
    policydb_t db;
    sidtab_t sids;
};

struct listing {
    FILE *out;
    policydb_t *db;
};

struct policy *query_open(void *image, size_t size)
{
    struct policy *policy = calloc(1, sizeof *policy);
    policy_file_t file = {.type = PF_USE_MEMORY, .data = image, .len = size};

    sepol_debug(0);
    if (!policy || policydb_init(&policy->db) != 0) {
        free(policy);
        return NULL;
    }
    if (policydb_read(&policy->db, &file, 0) != 0 || policy->db.policy_type != POLICY_KERN ||
        policydb_load_isids(&policy->db, &policy->sids) != 0) {
        policydb_destroy(&policy->db);
        free(policy);
        return NULL;
    }
    return policy;
}

void query_close(struct policy *policy)
{
    sepol_sidtab_destroy(&policy->sids);
    policydb_destroy(&policy->db);
    free(policy);
}

/* libsepol's decision functions work on one policy at a time. */
void query_select(struct policy *policy)
{
    sepol_set_policydb(&policy->db);
    sepol_set_sidtab(&policy->sids);
}

int query_set_boolean(struct policy *policy, const char *name, int state)
{
    cond_bool_datum_t *boolean = hashtab_search(policy->db.p_bools.table, name);

    if (!boolean)
        return -1;
    boolean->state = state;
    return evaluate_conds(&policy->db);
}

static void put_names(FILE *out, const ebitmap_t *set, char **names)
{
    ebitmap_node_t *node;
    unsigned bit;

    ebitmap_for_each_positive_bit(set, node, bit)
    {
        fprintf(out, "\t%s", names[bit]);
    }
    fputc('\n', out);
}

static void put_context(const struct listing *to, const context_struct_t *context)
{
    fprintf(to->out, "\t%s:%s:%s\n", to->db->p_user_val_to_name[context->user - 1],
            to->db->p_role_val_to_name[context->role - 1],
            to->db->p_type_val_to_name[context->type - 1]);
}

static int put_type(hashtab_key_t name, hashtab_datum_t datum, void *listing)
{
    const struct listing *to = listing;
    const type_datum_t *type = datum;
    char **names = to->db->p_type_val_to_name;

    if (type->flavor == TYPE_ATTRIB) {
        fprintf(to->out, "attribute\t%s", name);
        put_names(to->out, &to->db->attr_type_map[type->s.value - 1], names);
        return 0;
    }
    fprintf(to->out, "type\t%s\t%s\n", name, names[type->s.value - 1]);
    if (type->primary && ebitmap_get_bit(&to->db->permissive_map, type->s.value))
        fprintf(to->out, "permissive\t%s\n", name);
    return 0;
}

static int put_permission(hashtab_key_t name, hashtab_datum_t datum, void *out)
{
    fprintf(out, "\t%s=%u", name, ((const perm_datum_t *)datum)->s.value - 1);
    return 0;
}

static void put_symbols(struct listing *to)
{
    policydb_t *db = to->db;

    hashtab_map(db->p_types.table, put_type, to);
    for (uint32_t i = 0; i < db->p_classes.nprim; i++) {
        const class_datum_t *class = db->class_val_to_struct[i];

        fprintf(to->out, "class\t%s", db->p_class_val_to_name[i]);
        if (class->comdatum)
            hashtab_map(class->comdatum->permissions.table, put_permission, to->out);
        hashtab_map(class->permissions.table, put_permission, to->out);
        fputc('\n', to->out);
    }
    for (uint32_t i = 0; i < db->p_roles.nprim; i++) {
        if (!db->role_val_to_struct[i])
            continue; /* a role attribute leaves a gap */
        fprintf(to->out, "role\t%s", db->p_role_val_to_name[i]);
        put_names(to->out, &db->role_val_to_struct[i]->types.types, db->p_type_val_to_name);
    }
    for (uint32_t i = 0; i < db->p_users.nprim; i++) {
        fprintf(to->out, "user\t%s", db->p_user_val_to_name[i]);
        put_names(to->out, &db->user_val_to_struct[i]->roles.roles, db->p_role_val_to_name);
    }
    for (uint32_t i = 0; i < db->p_bools.nprim; i++)
        fprintf(to->out, "boolean\t%s\t%d\n", db->p_bool_val_to_name[i],
                db->bool_val_to_struct[i]->state);
    for (unsigned i = 0; sepol_polcap_getname(i); i++)
        if (ebitmap_get_bit(&db->policycaps, i))
            fprintf(to->out, "policycap\t%s\n", sepol_polcap_getname(i));
}

static void put_labels(const struct listing *to)
{
    const policydb_t *db = to->db;

    for (const ocontext_t *c = db->ocontexts[OCON_FSUSE]; c; c = c->next) {
        fprintf(to->out, "fs_use\t%s", c->u.name);
        put_context(to, c->context);
    }
    for (const ocontext_t *c = db->ocontexts[OCON_PORT]; c; c = c->next) {
        fprintf(to->out, "port\t%u\t%u\t%u", c->u.port.protocol, c->u.port.low_port,
                c->u.port.high_port);
        put_context(to, c->context);
    }
    for (const genfs_t *fs = db->genfs; fs; fs = fs->next) {
        for (const ocontext_t *c = fs->head; c; c = c->next) {
            fprintf(to->out, "genfs\t%s\t%s\t%s", fs->fstype, c->u.name,
                    c->v.sclass ? db->p_class_val_to_name[c->v.sclass - 1] : "");
            put_context(to, c->context);
        }
    }
}

static void put_rule(const struct listing *to, const avtab_key_t *key, uint32_t data)
{
    char **types = to->db->p_type_val_to_name;
    const char *kind = key->specified & AVTAB_ALLOWED      ? "allow"
                       : key->specified & AVTAB_AUDITDENY  ? "auditdeny"
                       : key->specified & AVTAB_TRANSITION ? "transition"
                                                           : "other";

    fprintf(to->out, "%s\t%s\t%s\t%s\t", kind, types[key->source_type - 1],
            types[key->target_type - 1], to->db->p_class_val_to_name[key->target_class - 1]);
    if (key->specified & AVTAB_TRANSITION)
        fputs(types[data - 1], to->out);
    else
        fprintf(to->out, "%u", data);
}

static int put_plain_rule(avtab_key_t *key, avtab_datum_t *datum, void *listing)
{
    const struct listing *to = listing;

    put_rule(to, key, datum->data);
    fputs("\t1\n", to->out);
    return 0;
}

static void put_conditional_rules(const struct listing *to, const cond_node_t *condition,
                                  const cond_av_list_t *rules)
{
    for (; rules; rules = rules->next) {
        put_rule(to, &rules->node->key, rules->node->datum.data);
        fprintf(to->out, "\t%d", (rules->node->key.specified & AVTAB_ENABLED) != 0);
        for (const cond_expr_t *term = condition->expr; term; term = term->next)
            if (term->expr_type == COND_BOOL)
                fprintf(to->out, "\t%s", to->db->p_bool_val_to_name[term->boolean - 1]);
        fputc('\n', to->out);
    }
}

static int put_named_transition(hashtab_key_t untyped_key, hashtab_datum_t datum, void *listing)
{
    const struct listing *to = listing;
    const filename_trans_key_t *key = (const filename_trans_key_t *)untyped_key;
    char **types = to->db->p_type_val_to_name;

    for (const filename_trans_datum_t *rule = datum; rule; rule = rule->next) {
        fprintf(to->out, "named\t%s\t%s\t%s\t%s", types[key->ttype - 1],
                to->db->p_class_val_to_name[key->tclass - 1], types[rule->otype - 1], key->name);
        put_names(to->out, &rule->stypes, types);
    }
    return 0;
}

static void put_rules(struct listing *to)
{
    avtab_map(&to->db->te_avtab, put_plain_rule, to);
    for (const cond_node_t *node = to->db->cond_list; node; node = node->next) {
        put_conditional_rules(to, node, node->true_list);
        put_conditional_rules(to, node, node->false_list);
    }
    hashtab_map(to->db->filename_trans, put_named_transition, to);
}

/* Lists the rules, or else everything but them. The caller frees the text. */
char *query_list(struct policy *policy, int rules)
{
    char *text = NULL;
    size_t size = 0;
    struct listing to = {open_memstream(&text, &size), &policy->db};

    if (!to.out)
        return NULL;
    if (rules) {
        put_rules(&to);
    } else {
        put_symbols(&to);
        put_labels(&to);
    }
    if (fclose(to.out) != 0) {
        free(text);
        return NULL;
    }
    return text;
}
