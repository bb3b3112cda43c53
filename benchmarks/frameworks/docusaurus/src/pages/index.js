import BrowserOnly from "@docusaurus/BrowserOnly";
import Layout from "@theme/Layout";
import { lazy } from "react";

const Tower = lazy(() => import("../Tower"));

export default function Home() {
  return <Layout><BrowserOnly>{() => <Tower />}</BrowserOnly></Layout>;
}
