import Image from "next/image";
import Slides from "../parts/Slides";
import shop from "../parts/shop.png";

export default function Home() {
  const slides = ["/photos/rye.png", "/photos/buns.png", "http://cdn.other.test/photos/cake.png"];
  return <main><Image src={shop} alt="" /><Slides pictures={slides} /></main>;
}
