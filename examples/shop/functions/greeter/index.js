/**
 * @param {string | { name?: string } | null} body
 * @param {{ query: Record<string, string> }} context
 */
module.exports = (body, context) => {
  const name = (typeof body === "object" && body?.name) || context.query.name || "world";
  console.log(`greeting ${name}`);
  return { greeting: `Hello, ${name}!`, runtime: `node.js ${process.versions.node}` };
};
