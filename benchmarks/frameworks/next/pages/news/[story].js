import Link from "next/link";
import Prices from "../../parts/Prices";
import Slides from "../../parts/Slides";

export const getStaticPaths = () => ({ paths: ["/news/opening", "/news/sourdough"], fallback: false });
export const getStaticProps = ({ params }) => ({ props: { pictures: [`/photos/${params.story}.png`] } });

export default function Story({ pictures }) {
  return <main><Link href="/news">News</Link><Slides pictures={pictures} /><Prices /></main>;
}
