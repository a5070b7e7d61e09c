// Prints a graph for the `dag` example that fans out twelve wide and in again, 25 times.

const tasks = [{ name: "merge 0" }];
const dependencies = [];
for (let block = 0; block < 25; block++) {
  for (let shard = 0; shard < 12; shard++) {
    const name = `shard ${block}.${shard}`;
    tasks.push({ name });
    dependencies.push({ source: `merge ${block}`, target: name });
    dependencies.push({ source: name, target: `merge ${block + 1}` });
  }
  tasks.push({ name: `merge ${block + 1}` });
}
console.log(JSON.stringify({ task_graph: { tasks, dependencies } }));
