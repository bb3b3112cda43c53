import "@fontsource/inter/latin.css";
import { lazy, Suspense, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import logo from "./pictures/logo.png";

const views = {
  "#/": lazy(() => import("./Home.jsx")),
  "#/gallery": lazy(() => import("./Gallery.jsx")),
  "#/tides": lazy(() => import("./Tides.jsx")),
};

function App() {
  const View = views[useSyncExternalStore((changed) => addEventListener("hashchange", changed), () => location.hash || "#/")];
  return (
    <main style={{ fontFamily: "Inter" }}>
      <img src={logo} alt="" />
      {Object.keys(views).map((route) => <a key={route} href={route}>{route}</a>)}
      <Suspense><View /></Suspense>
    </main>
  );
}

createRoot(document.getElementById("root")).render(<App />);
