/*
** Marks all that gray objects lead to. lgc.c includes this, since it needs that file's own functions.
**
** Marking a large heap mostly waits for memory: first for an object's header, and then for a table's
** array and nodes. So each wait has a queue. An object is prefetched as it joins one, and is looked at
** only when others have joined after it.
*/

#define MARK_QUEUE_LENGTH 16u
#define VISIT_QUEUE_LENGTH 4u

typedef struct Queue {
  GCObject *objects[MARK_QUEUE_LENGTH];
  unsigned int joined, left;
} Queue;

#define queuelength(queue) ((queue)->joined - (queue)->left)
#define enqueue(queue, o) ((queue)->objects[(queue)->joined++ % MARK_QUEUE_LENGTH] = (o))
#define dequeue(queue) ((queue)->objects[(queue)->left++ % MARK_QUEUE_LENGTH])

l_sinline void marknext(global_State *g, Queue *unmarked) {
  GCObject *o = dequeue(unmarked);
  if (!iswhite(o)) return;
  if (o->tt == LUA_VTABLE)
    linkgclist(gco2t(o), g->gray);
  else
    reallymarkobject(g, o);
}

l_sinline void marklater(global_State *g, Queue *unmarked, const TValue *v) {
  if (!iscollectable(v)) return;
  checkliveness(g->mainthread, v);
  __builtin_prefetch(gcvalue(v), 1);
  if (queuelength(unmarked) == MARK_QUEUE_LENGTH) marknext(g, unmarked);
  enqueue(unmarked, gcvalue(v));
}

/* Does what 'traversetable' does to a table that is not weak. Keys are shared, and so mostly cached. */
l_sinline lu_mem visittable(global_State *g, Queue *unmarked, Table *t) {
  unsigned int i, size = isrealasize(t) ? t->alimit : luaH_realasize(t), nodes = allocsizenode(t);
  Node *n = t->node, *end = n + nodes;
  const TValue *array = t->array;
  markobjectN(g, t->metatable);
  for (i = 0; i < size; i++) marklater(g, unmarked, &array[i]);
  for (; n < end; n++) {
    if (isempty(gval(n)))
      clearkey(n);
    else {
      markkey(g, n);
      marklater(g, unmarked, gval(n));
    }
  }
  genlink(g, obj2gco(t));
  return 1 + t->alimit + 2 * nodes;
}

static lu_mem propagateall(global_State *g) {
  Queue unmarked, unvisited;
  lu_mem work = 0;
  unmarked.joined = unmarked.left = unvisited.joined = unvisited.left = 0;
  for (;;) {
    if (g->gray != NULL && g->gray->tt != LUA_VTABLE)
      work += propagatemark(g);
    else if (g->gray != NULL && queuelength(&unvisited) < VISIT_QUEUE_LENGTH) {
      Table *t = gco2t(g->gray);
      g->gray = t->gclist;
      __builtin_prefetch(t->array);
      __builtin_prefetch(t->node);
      __builtin_prefetch(t->node + sizenode(t) - 1);
      enqueue(&unvisited, obj2gco(t));
    } else if (queuelength(&unvisited) > 0) {
      GCObject *o = dequeue(&unvisited);
      Table *t = gco2t(o);
      nw2black(t);
      work += gfasttm(g, t->metatable, TM_MODE) ? traversetable(g, t) : visittable(g, &unmarked, t);
    } else if (queuelength(&unmarked) > 0)
      marknext(g, &unmarked);
    else
      return work;
  }
}
