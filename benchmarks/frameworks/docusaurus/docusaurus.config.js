export default {
  title: "The bell ringers",
  url: "http://www.example.test",
  baseUrl: "/",
  favicon: "img/icon.png",
  presets: [["classic", { blog: { onInlineAuthors: "ignore", onUntruncatedBlogPosts: "ignore" } }]],
  themeConfig: {
    navbar: { logo: { src: "img/logo.png" }, items: [{ to: "/docs/ropes", label: "Guide" }, { to: "/blog", label: "Blog" }] },
  },
};
